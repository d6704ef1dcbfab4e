"""Runs qwick on a pseudo-terminal."""

import fcntl
import os
import pty
import select
import termios
import time
from typing import Any

from program import PATIENCE, Qwick


class Terminal:
    def __init__(self, qwick: Qwick, *args: object, **options: Any) -> None:
        master, slave = pty.openpty()
        self.device = os.fdopen(master, "r+b", buffering=0)
        self.unread = b""
        self.process = qwick.start(
            *args,
            **({"stdin": slave, "stdout": slave, "stderr": slave} | options),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # so that Ctrl-C sends a signal
        )
        os.close(slave)

    def type(self, keys: str) -> None:
        self.device.write(keys.encode())

    def expect(self, text: str) -> str:
        """Waits for the text, and returns what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.device], [], [], PATIENCE)[0], self.unread
            self.unread += self.device.read(65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def expect_prompt(self) -> str:
        """Waits until the line editor has the terminal, and returns what came before its prompt."""
        before = self.expect("\x1b[?2004h")
        deadline = time.monotonic() + PATIENCE
        while termios.tcgetattr(self.device)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return before

    def enter(self, keys: str) -> str:
        """Types a line at the prompt, and returns the response."""
        self.type(keys + "\r")
        self.expect("\x1b[?2004l")
        return self.expect_prompt()
