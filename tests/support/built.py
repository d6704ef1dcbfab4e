"""The build under test, and how its programs are started."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("QWICK_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()
# `make test-windows` names the Windows build, and runs the tests under scripts/with-wine.
IN_WINE = (BUILD / "qwick.exe").exists()


def command_for(program: Path | str) -> list[str]:
    """Starts a program of the build."""
    return ["wine64", f"{program}.exe"] if IN_WINE else [str(program)]
