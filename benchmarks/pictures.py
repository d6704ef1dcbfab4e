#!/usr/bin/env python3
"""Time the first token after a picture, in qwick and llama.cpp in turn. Print a Markdown table.

    benchmarks/pictures.py --llama-mtmd-cli PATH FOLDER/MODEL.gguf

The folder must hold one mmproj file, which both programs read. Both are warm, and get the same number of picture
tokens. Neither's time includes decoding the file, and llama.cpp's leaves out the text around the picture.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from compare import Speeds, take_turns
from PIL import Image

QUESTION = "What is in this picture?"
SIZES = [(448, 448), (1024, 768)]


def time_qwick(options: argparse.Namespace, picture: Path, tokens: int) -> Speeds:
    warm_up = f"<img><hw>64, 64</hw>{picture}</img>Hello"
    command = [options.qwick, "run", options.model, "-f", "-", "--json", "--max-tokens", "1", "--backend", "cpu"]
    command += ["-t", str(options.threads), "--speculate", "off", "--head", "full"]
    prompts = f"{warm_up}\n<img>{picture}</img>{QUESTION}\n"
    output = subprocess.run(command, input=prompts, capture_output=True, text=True, check=True).stdout
    answer = json.loads(output.splitlines()[-1])
    if max(map(answer["prompt_token_ids"].count, set(answer["prompt_token_ids"]))) != tokens:
        sys.exit(f"qwick did not make {tokens} tokens of the picture")
    return {"first token": answer["timings"]["prefill_seconds"], "tower": answer["timings"]["vision_seconds"]}


def time_llama_cpp(options: argparse.Namespace, picture: Path, tokens: int) -> Speeds:
    [mmproj] = options.model.parent.glob("*mmproj*.gguf")
    command = [options.llama_mtmd_cli, "-m", options.model, "--mmproj", mmproj, "--image", picture, "-p", QUESTION]
    command += ["-n", "1", "-t", str(options.threads), "-c", "4096", "-lv", "4", "-fa", options.flash_attention]
    log, start, end = b"", None, None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout is not None
        for line in process.stdout:
            log += line
            if b"encoding mtmd batch" in line:
                start = time.monotonic()
            if b"decoded (batch" in line:
                end = time.monotonic()
    tower = re.search(rb"encoding done in (\d+) ms", log)
    if (
        start is None
        or end is None
        or tower is None
        or sum(map(int, re.findall(rb"n_tokens_batch = (\d+)", log))) != tokens
    ):
        sys.exit(f"llama.cpp did not make {tokens} tokens of the picture:\n{log.decode(errors='replace')}")
    return {"first token": end - start, "tower": int(tower[1]) / 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, metavar="GGUF")
    parser.add_argument("--llama-mtmd-cli", metavar="PATH", required=True)
    parser.add_argument("--flash-attention", default="auto", choices=["auto", "on", "off"], help="llama.cpp's")
    parser.add_argument("--qwick", default=str(Path(__file__).parent.parent / "build" / "qwick"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print(f"| Picture | Tokens | Seconds | qwick | llama.cpp | Ratio |\n{'| --- ' * 6}|")
    for width, height in SIZES:
        tokens = width * height // 1024
        with tempfile.TemporaryDirectory() as scratch:
            picture = Path(scratch, "noise.png")
            Image.fromarray(np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)).save(
                picture
            )
            programs = {"qwick": time_qwick, "llama.cpp": time_llama_cpp}
            results = take_turns(
                {name: partial(run, options, picture, tokens) for name, run in programs.items()}, options.rounds
            )
        for part in "first token", "tower":
            ours, theirs = ([each[part] for each in results[name]] for name in programs)
            ratios = sorted(their / our for our, their in zip(ours, theirs, strict=True))
            times = f"{statistics.median(ours):.2f} | {statistics.median(theirs):.2f}"
            spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(f"| {width}x{height} | {tokens} | {part.capitalize()} | {times} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
