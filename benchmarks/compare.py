#!/usr/bin/env python3
"""Time qwick and llama.cpp in turn on the same GGUF files, and print a Markdown table.

    benchmarks/compare.py --llama-bench PATH/TO/llama-bench --threads 2 a.gguf b.gguf

Build llama.cpp natively (-DGGML_NATIVE=ON), and run nothing else meanwhile. Each round runs both programs, and who
goes first alternates, so that a machine whose speed drifts favours neither. A ratio is the median of the rounds' own.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Speeds = dict[str, float]  # tokens a second, by test: "pp512", "tg64"


def run_json(command: list[str]) -> Any:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    return json.loads(result.stdout)


def shared_arguments(model: Path, options: argparse.Namespace) -> list[str]:
    return ["-m", str(model), "-t", str(options.threads), "-p", str(options.prefill), "-n", str(options.decode)]


def time_qwick(model: Path, options: argparse.Namespace) -> Speeds:
    rows = run_json([options.qwick, "bench", *shared_arguments(model, options), "-a", "cpu", "-rep", "1", "--json"])
    return {row["test"]: row["tokens_per_second"] for row in rows}


def time_llama(model: Path, options: argparse.Namespace) -> Speeds:
    rows = run_json([options.llama_bench, *shared_arguments(model, options), "-ngl", "0", "-r", "1", "-o", "json"])
    return {f"pp{row['n_prompt']}" if row["n_prompt"] else f"tg{row['n_gen']}": row["avg_ts"] for row in rows}


def summary(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def compare(model: Path, options: argparse.Namespace) -> None:
    ours: list[Speeds] = []
    theirs: list[Speeds] = []
    turns: list[tuple[Callable[[Path, argparse.Namespace], Speeds], list[Speeds]]] = [
        (time_qwick, ours),
        (time_llama, theirs),
    ]
    for _ in range(options.rounds):
        for measure, results in turns:
            results.append(measure(model, options))
        turns.reverse()
    for test in ours[0]:
        qwick, llama = [speeds[test] for speeds in ours], [speeds[test] for speeds in theirs]
        ratios = [a / b for a, b in zip(qwick, llama, strict=True)]
        print(
            f"| {model.stem} | {test} | {summary(qwick, 1)} | {summary(llama, 1)} | {summary(ratios, 2)} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, metavar="GGUF")
    parser.add_argument("--llama-bench", required=True)
    parser.add_argument("--qwick", default=str(Path(__file__).parent.parent / "build" / "qwick"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--prefill", type=int, default=512)
    parser.add_argument("--decode", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print("| Model | Test | qwick, tokens/s | llama.cpp, tokens/s | Ratio |\n| --- | --- | --- | --- | --- |")
    for model in options.models:
        compare(model, options)


if __name__ == "__main__":
    main()
