#!/usr/bin/env python3
"""Time the Windows build under wine and the Linux build in turn. Print the rows of a Markdown table.

    scripts/with-wine build/windows/prefix benchmarks/windows.py UNPACKED/qwick.exe MODEL...

A model is a local path, and a config.json stands for random weights. A ratio is the median of the rounds' own.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path

from compare import Speeds, run_json, take_turns


def time_program(program: list[str], model: str, threads: int) -> Speeds:
    sizes = ["-t", str(threads), "-p", "512", "-n", "64", "-rep", "1"]
    rows = run_json([*program, "bench", "-m", model, *sizes, "-a", "cpu", "--json"])
    return {row["test"]: row["tokens_per_second"] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", metavar="QWICK.EXE")
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--qwick", default=str(Path(__file__).parent.parent / "build" / "qwick"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    programs = {"Linux": [options.qwick], "Windows": ["wine64", options.program]}
    for model in options.models:
        timers = {name: partial(time_program, program, model, options.threads) for name, program in programs.items()}
        results = take_turns(dict(timers), options.rounds)
        for test in results["Linux"][0]:
            linux, windows = ([speeds[test] for speeds in results[name]] for name in programs)
            ratios = sorted(ours / theirs for ours, theirs in zip(windows, linux, strict=True))
            medians = " | ".join(f"{statistics.median(speeds):.1f}" for speeds in (linux, windows))
            ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(f"| {model} | {test} | {medians} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
