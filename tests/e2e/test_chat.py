import base64
import json
import re
import time
from pathlib import Path

import pyte
import pytest
from built import IN_WINE
from program import CHECKPOINTS, OTHER_USERS, PATIENCE, Qwick, not_in_wine
from server_process import CHAT, DENSE, Serve, Server, user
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
    assert failed.stderr.count("qwick: error: ") == 2


@pytest.mark.parametrize(("encoding", "newline"), [("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_pipe_takes_any_line_ends(qwick: Qwick, encoding: str, newline: str) -> None:
    turns = ["/tmp is full, why?", "你好", ""]
    expected = qwick("chat", MODEL, *SHORT, input="\n".join(turns)).stdout
    assert qwick("chat", MODEL, *SHORT, input=newline.join(turns).encode(encoding)).stdout == expected


def test_thinking_can_be_switched(qwick: Qwick) -> None:
    assert qwick("chat", MODEL, *SHORT, input="/think\nHello\n").stdout == "\n"
    assert qwick("chat", MODEL, *SHORT, input="/think on\n/think off\nHello\n").stdout != "\n"
    assert "no thinking mode" in qwick.error("chat", CHECKPOINTS / "llama", input="/think\n", status=5)


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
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


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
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


def saved(qwick: Qwick, script: str, *options: object, **run: object) -> list[dict[str, object]]:
    """The messages of a chat, at the end of the script."""
    (qwick.folder / "out.json").unlink(missing_ok=True)
    qwick("chat", MODEL, *SHORT, *options, input=script + "/save out.json\n", **run)
    return json.loads((qwick.folder / "out.json").read_text())["messages"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_old_turns_are_left_out_in_large_steps_and_not_lost(qwick: Qwick, serve: Serve, is_remote: bool) -> None:
    model = (DENSE, "--context", 512)
    where = ("--url", f"127.0.0.1:{serve(*model).port}") if is_remote else model
    script = "".join(f"Crate {i} is full.\n/stats\n" for i in range(40)) + "/save all.json\n"
    remarks = qwick("chat", *where, *SHORT, "--system", "Be brief.", input=script).stderr
    turns = prefills(remarks)
    assert len(turns) == 40 and max(prompt for prompt, _ in turns) <= 512 - 6
    cuts = [int(count) for count in re.findall(r"did not see the first (\d+) of", remarks)]
    assert len(cuts) > 20 and 2 <= len(set(cuts)) <= 7
    assert sum(cached < prompt / 2 for prompt, cached in turns[2:]) == len(set(cuts))
    assert len(json.loads((qwick.folder / "all.json").read_text())["messages"]) == 81


def test_a_saved_chat_goes_on_as_it_would_have(qwick: Qwick) -> None:
    first = f"/system Be brief.\n<img>{CHECKPOINTS.parent}/pictures/wide.png</img>What is it?\n"
    whole = saved(qwick, first + "And now?\n")
    qwick("chat", MODEL, *SHORT, input=first + "/save 'my chat.json'\n/save my chat.json\n")
    file = qwick.folder / "my chat.json"
    assert file.stat().st_mode & OTHER_USERS == 0
    file.write_text(file.read_text(), encoding="utf-16", newline="\r\n")
    home = "." if IN_WINE else "~"  # Wine does not let a test choose the home folder.
    assert saved(qwick, f"Other talk.\n/load {home}/my chat.json\nAnd now?\n") == whole

    before = file.read_bytes()
    assert "exists" in qwick.error("chat", MODEL, input="/save my chat.json\n", status=2)
    assert file.read_bytes() == before
    file.write_text('{"messages": [{"role": "bard", "content": "Hi"}]}')
    assert saved(qwick, "Hi\n/load my chat.json\n", status=2) == saved(qwick, "Hi\n")


def test_settings_change_and_a_retry_replaces_the_answer(qwick: Qwick) -> None:
    changes = "/set temperature 1.5\n/set parameter num_predict 9\n/set seed 3\n"
    options = ("--temperature", 1.5, "--max-tokens", 9, "--seed", 3)
    assert saved(qwick, "Hi\n" + changes + "/retry\n") == saved(qwick, "Hi\n", *options) != saved(qwick, "Hi\n")
    assert re.search(r"seed +default", qwick("chat", MODEL, input="/set seed 3\n/set seed default\n/set\n").stderr)
    assert "from 0 to 1" in qwick.error("chat", MODEL, input="/set top_p 7\n", status=2)
    assert saved(qwick, "/system off\n", "--system", "Hi") == []
    assert qwick("chat", MODEL, input="/bye\nUnheard\n").stdout == ""


def test_no_mistyped_command_reaches_the_model(qwick: Qwick) -> None:
    typos = ["/sytem Be brief.", "/rest", "／rest", "/帮助", "/", "/reset now", "/save", "/exit."]
    messages = ["/tmp is full", "/usr/bin/env", "// a comment", "/no_think Hi", "/notes.txt is empty", "1/2"]
    found = saved(qwick, "\n".join([*typos, "／ＳＹＳＴＥＭ　你好", *messages, ""]), status=2)
    assert [message["content"] for message in found if message["role"] != "assistant"] == ["你好", *messages]


def test_a_text_file_goes_with_the_next_message(qwick: Qwick, server: Server) -> None:
    data = "one <img>x</img>\r\n灯".encode("utf-16")
    (qwick.folder / "a b.txt").write_bytes(data)
    (qwick.folder / "a.pdf").write_bytes(b"%PDF-1.7")
    quoted = '<file name="a b.txt">\none <img>x</img>\n灯\n</file>\n'
    found = saved(qwick, "/attach a.pdf\n/attach 'a b.txt'\nSum it up.\nAgain.\n", status=5)
    assert [message["content"] for message in found[::2]] == [quoted + "Sum it up.", "Again."]

    file = {"filename": "a b.txt", "file_data": "data:text/plain;base64," + base64.b64encode(data).decode()}
    ids = server.ok(CHAT + "/render", {"messages": [user(quoted)]})["token_ids"]
    assert server.ok(CHAT + "/render", {"messages": [user([{"type": "file", "file": file}])]})["token_ids"] == ids
    assert server.ok("/v1/responses/render", {"input": [user([{"type": "input_file"} | file])]})["token_ids"] == ids
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": base64.b64encode(b"%PDF-1.7").decode()}}
    assert "a.pdf is a PDF" in server.request(CHAT, {"messages": [user([pdf])]}).error(400).message


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
def test_a_terminal_takes_several_lines_and_remembers_them(qwick: Qwick) -> None:
    def chat(*entries: str, options: tuple[str, ...] = ()) -> list[object]:
        (qwick.folder / "t.json").unlink(missing_ok=True)
        terminal = Terminal(qwick, "chat", MODEL, *SHORT, *options)
        terminal.expect_prompt()
        for keys in (*entries, "/save t.json"):
            terminal.enter(keys)
        terminal.type("\x04")
        assert terminal.process.wait(PATIENCE) == 0
        return [each["content"] for each in json.loads((qwick.folder / "t.json").read_text())["messages"][::2]]

    assert chat('"""/one', "", 'two"""', "你好 \\ a\x1b\rb") == ["/one\n\ntwo", "你好 \\ a\nb"]
    assert chat("secret", options=("--no-history",)) == ["secret"]
    assert chat("\x1b[A" * 2, "\x1b[A" * 4) == ["你好 \\ a\nb", "/one\n\ntwo"]
    assert (qwick.store / "history").stat().st_mode & OTHER_USERS == 0


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
def test_ctrl_c_on_a_wrapped_line_leaves_nothing_under_the_next_prompt(qwick: Qwick) -> None:
    terminal = Terminal(qwick, "chat", MODEL)
    terminal.expect_prompt()
    terminal.type("x" * 400 + "y\x01")
    terminal.expect("y")
    terminal.interrupt_prompt()
    screen = pyte.Screen(80, 24)
    pyte.ByteStream(screen).feed(terminal.shown)
    rows = [row.rstrip() for row in screen.display]
    assert "Ctrl-D or /exit leaves." in rows
    assert not any("xx" in row for row in rows[rows.index("Ctrl-D or /exit leaves.") :])
