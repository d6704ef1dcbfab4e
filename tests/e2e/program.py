"""Runs qwick with a store, a Hugging Face cache and a hub of its own."""

import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest
from built import IN_WINE, command_for

REPOSITORY = Path(__file__).resolve().parents[2]
CHECKPOINTS = REPOSITORY / "tests/data/checkpoints"
PATIENCE = 60  # seconds; only a hang takes this long

# Wine passes SIGINT on as Ctrl-C, and has nothing for SIGTERM.
STOP_SIGNAL = signal.SIGINT if IN_WINE else signal.SIGTERM
# The bits of a mode that let other users in. Wine shows what an access list gives the user in the group's bits too.
OTHER_USERS = 0o007 if IN_WINE else 0o077


def not_in_wine(reason: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(IN_WINE, reason=f"not under wine: {reason}")


def as_on_linux(output: bytes) -> str:
    """Wine shows Linux's files as drive Z."""
    return output.decode().replace("Z:/", "/") if IN_WINE else output.decode()


class Qwick:
    def __init__(self, binary: Path, folder: Path, hub_url: str) -> None:
        self.binary = binary
        self.folder = folder
        self.store = folder / "store"
        self.hf_cache = folder / "huggingface/hub"
        inherited = ("PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS")
        if IN_WINE:
            inherited += ("WINEPREFIX", "WINEPATH", "WINEDEBUG", "WINEDLLOVERRIDES", "LC_ALL", "DISPLAY", "XAUTHORITY")
        self.env = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "HOME": str(folder),
            "QWICK_HOME": str(self.store),
            "HF_HOME": str(self.hf_cache.parent),
            "HF_ENDPOINT": hub_url,
            # Unless a test starts mocks of these, they lead to one that knows nothing of them.
            "MODELSCOPE_DOMAIN": hub_url,
            "OPENMIND_HUB_ENDPOINT": hub_url,
            "TERM": "xterm",
            "CUDA_VISIBLE_DEVICES": "",  # the tests expect the bits of the CPU
        }
        self._started: list[subprocess.Popen[bytes]] = []

    def start(self, *args: object, env: dict[str, str] | None = None, **options: Any) -> subprocess.Popen[bytes]:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*command_for(self.binary), *map(str, args)]
        process = subprocess.Popen(command, env=self.env | (env or {}), cwd=self.folder, **(streams | options))
        self._started.append(process)
        return process

    def __call__(
        self, *args: object, input: str | bytes = b"", status: int = 0, timeout: int = PATIENCE, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs to the end, and checks the exit status and that the output is valid UTF-8."""
        process = self.start(*args, **options)
        out, err = process.communicate(input.encode() if isinstance(input, str) else input, timeout=timeout)
        assert process.returncode == status, err.decode(errors="replace")
        return subprocess.CompletedProcess(process.args, status, as_on_linux(out or b""), as_on_linux(err or b""))

    def answers(self, *args: object, **options: Any) -> list[dict[str, Any]]:
        """The objects that `run --json` prints, with greedy sampling."""
        out = self("run", "--json", "--temperature", 0, *args, **options).stdout
        return [json.loads(line) for line in out.split("\n") if line]

    def error(self, *args: object, status: int, **options: Any) -> str:
        """The last line of a run that must fail, having printed no answer."""
        result = self(*args, status=status, **options)
        lines = result.stderr.splitlines()
        assert result.stdout == ""
        assert [line for line in lines if line.startswith("qwick: error: ")] == lines[-1:]
        return lines[-1]

    def conversions(self) -> dict[Path, int]:
        """The converted models in the store, with the times at which they were written."""
        return {path: path.stat().st_mtime_ns for path in self.store.rglob("*.qwick")}

    def stop_all(self) -> None:
        for process in self._started:
            with process:
                process.kill()
