"""The qwick command."""

import os
import sys

from . import _system


def main() -> None:
    if problem := _system.describe_missing_libraries():
        sys.exit(f"qwick: error: {problem}")
    os.execv(_system.PROGRAM, ["qwick", *sys.argv[1:]])


if __name__ == "__main__":
    main()
