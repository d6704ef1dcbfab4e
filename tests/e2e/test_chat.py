import re
import time
from pathlib import Path

import pytest
from program import CHECKPOINTS, PATIENCE, Qwick
from terminal import Terminal

MODEL = CHECKPOINTS / "qwen3_5"
SHORT = ("--no-think", "--max-tokens", 6, "--temperature", 0)


def prefills(text: str) -> list[tuple[int, int]]:
    """The prompt and cached tokens of each /stats."""
    return [(int(prompt), int(cached)) for prompt, cached in re.findall(r"prefill: (\d+) tokens \((\d+) cached", text)]


def test_a_pipe_gets_only_answers(qwick: Qwick) -> None:
    result = qwick("chat", MODEL, *SHORT, input="\ufeffHello\r\n\n/help\n/stats\n/reset\nHello\n/exit\nUnheard\n")
    assert result.stdout == 2 * qwick("run", MODEL, "Hello", *SHORT).stdout
    assert re.search(r"qwen3_5, q4 weights, \S+ kernels, \d+ threads? \(.+\), context of 2048 tokens", result.stderr)


@pytest.mark.parametrize("model", ["qwen3", "qwen3_5"])
def test_a_turn_reuses_the_last_and_reset_keeps_the_system_message(qwick: Qwick, model: str) -> None:
    first_turn = "Tell me about lanterns. " * 10 + "\n/stats\n"
    script = first_turn + "And crates?\n/stats\n/reset\n" + first_turn
    first, second, again = prefills(qwick("chat", CHECKPOINTS / model, *SHORT, "--system", "Hi", input=script).stderr)
    assert second[0] > first[0] == again[0]
    assert second[1] >= first[0] - 32


def test_the_last_reply_is_read_while_the_user_types(qwick: Qwick) -> None:
    def is_asleep() -> bool:
        threads = Path(f"/proc/{chat.pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(") ")[2].startswith("S") for stat in threads)

    chat = qwick.start("chat", CHECKPOINTS.parent / "tiny-qwen3.5", "--temperature", 0)
    chat.stdin.write(b"Copy: owl cat yak bee.\n")
    chat.stdin.flush()
    assert chat.stdout.readline() == b"Here: owl cat yak bee.\n"
    while not all(is_asleep() for _ in range(5)):
        time.sleep(0.01)
    [(prompt, cached)] = prefills(chat.communicate(b"Hi\n/stats\n", timeout=PATIENCE)[1].decode())
    alone = qwick.answers(CHECKPOINTS.parent / "tiny-qwen3.5", "Hi")[0]["prompt_token_ids"]
    assert prompt - cached < len(alone)


def test_a_failed_turn_keeps_the_conversation_and_sets_the_exit_code(qwick: Qwick) -> None:
    arguments = ("chat", MODEL, *SHORT, "--context", 256)
    failed = qwick(*arguments, input="One\n" + "x " * 300 + "\n/nonsense\nTwo\n/stats\n", status=6)
    sound = qwick(*arguments, input="One\nTwo\n/stats\n")
    assert (failed.stdout, prefills(failed.stderr)[0][0]) == (sound.stdout, prefills(sound.stderr)[0][0])
    assert failed.stderr.count("qwick: error: ") == 2 and "/reset" in failed.stderr


@pytest.mark.parametrize(("encoding", "newline"), [("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_pipe_takes_any_line_ends(qwick: Qwick, encoding: str, newline: str) -> None:
    turns = ["/tmp is full, why?", "你好", ""]
    expected = qwick("chat", MODEL, *SHORT, input="\n".join(turns)).stdout
    assert qwick("chat", MODEL, *SHORT, input=newline.join(turns).encode(encoding)).stdout == expected


def test_thinking_can_be_switched(qwick: Qwick) -> None:
    assert qwick("chat", MODEL, *SHORT, input="/think\nHello\n").stdout == "\n"
    assert qwick("chat", MODEL, *SHORT, input="/think on\n/think off\nHello\n").stdout != "\n"
    assert "no thinking mode" in qwick.error("chat", CHECKPOINTS / "llama", input="/think\n", status=5)


def test_a_terminal_takes_edited_and_pasted_text(qwick: Qwick) -> None:
    def length(prompt: str) -> int:
        return len(qwick.answers(MODEL, prompt, "--no-think", "--max-tokens", 1)[0]["prompt_token_ids"])

    terminal = Terminal(qwick, "chat", MODEL, *SHORT)
    terminal.expect_prompt()
    for keys, message in [("你好吗\x7f🦩", "你好🦩"), ("a \x1b[200~one\r\n\ttwo\r\x1b[201~b", "a one\n\ttwo\nb")]:
        terminal.enter(keys)
        assert prefills(terminal.enter("/stats"))[0][0] == length(message)
        terminal.enter("/reset")
    terminal.enter("/think")
    assert "\x1b[2m" in terminal.enter("Hello")
    terminal.type("\x04")
    assert terminal.process.wait(PATIENCE) == 0


def test_ctrl_c_stops_a_reply_and_not_the_chat(qwick: Qwick) -> None:
    # The reference back end takes seconds to fill the context.
    terminal = Terminal(qwick, "chat", MODEL, "--backend", "reference", "--think", "--ignore-eos", "--seed", 1)
    terminal.expect_prompt()
    terminal.type("Hello\r")
    terminal.expect("\x1b[2m")
    terminal.type("\x03")
    assert "Stopped." in terminal.expect_prompt()

    terminal.type("half a lin")
    terminal.expect("half a lin")
    terminal.interrupt_prompt()
    terminal.type("/exit\r")
    assert terminal.process.wait(PATIENCE) == 0
