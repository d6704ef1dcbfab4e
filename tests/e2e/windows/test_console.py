"""The chat in wine's console, which draws itself on a pseudo-terminal."""

import json
import termios

import pytest
from program import Qwick
from server_process import HYBRID, eventually
from terminal import Terminal


def await_prompt(terminal: Terminal) -> None:
    """Wine takes the terminal over only at the first read."""
    terminal.expect(">")
    eventually(lambda: not termios.tcgetattr(terminal.device)[3] & termios.ICANON)


def open_chat(qwick: Qwick, *arguments) -> Terminal:
    terminal = Terminal(qwick, "chat", *arguments, "--temperature", 0)
    terminal.expect("leaves.")
    await_prompt(terminal)
    return terminal


def say(terminal: Terminal, keys: str) -> None:
    terminal.type(keys + "\r")
    terminal.expect("cut off")
    await_prompt(terminal)


def messages_sent(qwick: Qwick, terminal: Terminal) -> list[str]:
    terminal.type("/save 对话.json\r")
    terminal.expect("Saved")
    terminal.expect(">")
    terminal.type("\x04")
    assert terminal.process.wait(60) == 0
    saved = json.loads((qwick.folder / "对话.json").read_text())
    return [message["content"] for message in saved["messages"] if message["role"] == "user"]


def test_lines_are_edited_recalled_and_pasted(qwick: Qwick):
    terminal = open_chat(qwick, HYBRID, "--max-tokens", 2)
    say(terminal, "你好吗x\x7f\x1b[D呀")
    say(terminal, "\x1b[A!")
    say(terminal, "one\rtwo\rthree")
    assert messages_sent(qwick, terminal) == ["你好呀吗", "你好呀吗!", "one\ntwo\nthree"]


def test_ctrl_c_stops_a_reply_and_the_chat_goes_on(qwick: Qwick, slow_model):
    """At the prompt it cannot be tested, since wine does not break a read off as Windows does."""
    terminal = open_chat(qwick, *slow_model, "--ignore-eos")
    terminal.type("Copy: owl.\r")
    terminal.expect("Here")
    terminal.type("\x03")
    await_prompt(terminal)
    assert messages_sent(qwick, terminal) == ["Copy: owl."]


@pytest.mark.parametrize("env, is_dimmed", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_remarks_are_dimmed_without_a_term_variable(qwick: Qwick, env, is_dimmed):
    del qwick.env["TERM"]
    assert ("[2m" in Terminal(qwick, "chat", HYBRID, env=env).expect("Type")) == is_dimmed
