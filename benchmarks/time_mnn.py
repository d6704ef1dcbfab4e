#!/usr/bin/env python3
"""Time MNN-LLM as its llm_bench does, and print tokens a second as JSON. Run it with a Python that has `MNN`.

    python benchmarks/time_mnn.py Qwen3.5-0.8B-MNN/config.json -t 2 -p 512 -n 64

The times are MNN's own counters, which leave sampling out. The x86-64 wheel of MNN 3.6.1 has no AVX-512 or VNNI
kernels, so a build from source may be faster on a CPU that has them.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

TOKEN = 16  # llm_bench's prompts repeat it
SETTINGS = {
    "backend_type": "cpu",
    "precision": "low",
    "memory": "low",  # keeps the weights quantised, and multiplies in int8
    "attention_mode": 8,  # flash attention, and a KV cache that is not quantised
    "sampler_type": "greedy",
    "reuse_kv": False,
    "async": False,
}


def generate(llm: Any, prompt: int, tokens: int) -> Any:
    """Starts from an empty context, and returns MNN's counters."""
    llm.generate_init()
    llm._c_obj.generate([TOKEN] * prompt, tokens)  # the wrapper's generate takes no count
    llm._c_obj.set_context({"generate_str": ""})  # reading the context crashes if this is not valid UTF-8
    context = llm.context
    if context.status.name != "MAX_TOKENS_FINISHED":
        sys.exit(f"MNN stopped after {context.gen_seq_len} of {tokens} tokens: {context.status}")
    return context


def measure(llm: Any, prefill: int, decode: int) -> dict[str, float]:
    speeds = {}
    if prefill:
        speeds[f"pp{prefill}"] = 1e6 * prefill / generate(llm, prefill, 1).prefill_us
    if decode:
        speeds[f"tg{decode}"] = 1e6 * decode / generate(llm, 1, decode).decode_us
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config", type=Path, help="the export's config.json")
    parser.add_argument("-t", "--threads", type=int, default=2)
    parser.add_argument("-p", "--prefill", type=int, default=512)
    parser.add_argument("-n", "--decode", type=int, default=64)
    options = parser.parse_args()
    if not options.config.is_file():
        parser.error(f"{options.config} is not a file")

    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)  # MNN logs to stdout, from its import on
        from MNN.llm import create  # type: ignore[import-not-found]

        llm = create(str(options.config))
        # As in llm_bench: 8 favours decoding, at a cost to short prompts.
        dynamic_option = 0 if 0 < options.prefill <= 300 else 8
        llm.set_config(SETTINGS | {"thread_num": options.threads, "dynamic_option": dynamic_option})
        llm.load()
        measure(llm, options.prefill, options.decode)  # warms up
        print(json.dumps(measure(llm, options.prefill, options.decode)), file=output)


if __name__ == "__main__":
    main()
