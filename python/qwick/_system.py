"""The wheel's binaries link the system's libraries. If one is missing, this says which package has it."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).parent
PROGRAM = FOLDER / "bin/qwick"


def describe_missing_libraries() -> str | None:
    # With this variable, the loader lists the program's libraries and does not run it.
    listing = subprocess.run(
        [PROGRAM, "--version"], env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"}, capture_output=True, check=False
    )
    missing = sorted(set(re.findall(r"(\S+) => not found", os.fsdecode(listing.stdout))))
    if not missing:
        return None
    package_of = dict(line.split() for line in (FOLDER / "system-packages.txt").read_text().splitlines())
    problem = f"this system lacks {', '.join(missing)}."
    rebuild = "If the wheel was built on another distribution or release, build it here with pip install."
    if not all(library in package_of for library in missing):
        return f"{problem} {rebuild}"
    packages = " ".join(sorted({package_of[library] for library in missing}))
    return f"{problem} Run: sudo apt-get install {packages}\n{rebuild}"


@contextlib.contextmanager
def naming_missing_packages() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if PROGRAM.exists() and (problem := describe_missing_libraries()):
            raise ImportError(f"qwick cannot start: {problem}") from error
        raise
