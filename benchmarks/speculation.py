#!/usr/bin/env python3
"""Time decoding with and without drafts or the two-stage head. The programs take turns.

    benchmarks/speculation.py rounds MODEL...   # a round of MTP drafts, in plain steps
    benchmarks/speculation.py head MODEL...     # a step with the two-stage head, against the full one
    benchmarks/speculation.py texts MODEL...    # --speculate auto against off, on a trained model
    benchmarks/speculation.py wrong MODEL...    # the same, when next to no draft is right

A ratio is the median of the turns' own. Run nothing else meanwhile.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from compare import run_json, take_turns
from serving import REPOSITORY, Server, serve, turn

NOTICE = """The reading room opens at nine on Monday and closes at five. Members may borrow up to six books for three \
weeks, and may renew them twice unless another reader is waiting. Maps, newspapers and books printed before 1900 stay \
in the building. Lost books are charged at the price of a new copy, and the money goes to the children's shelves. The \
upper floor is kept quiet, while the ground floor has tables for groups and a kettle that anyone may use."""
CODE = """def summarise(orders):
    totals = {}
    for order in orders:
        if order["status"] == "cancelled":
            continue
        customer = order["customer"]
        totals[customer] = totals.get(customer, 0) + order["price"] * order["quantity"]
    best = sorted(totals.items(), key=lambda item: item[1], reverse=True)
    for customer, total in best[:10]:
        print(f"{customer}: {total:.2f}")
    return best"""
TEXTS = {
    "Quoting": f"Repeat this text word for word:\n\n{NOTICE}",
    "Editing prose": f"{NOTICE}\n\nRewrite the whole text, changing only Monday to Tuesday.",
    "Editing code": f"Rename the variable totals to sums, and show the whole function:\n\n```python\n{CODE}\n```",
    "Free prose": "Write a long story about a lighthouse keeper and a storm.",
}
# Drawn evenly from a few tokens, a text always has something to copy, and the copy is next to never right.
NOISE = {"temperature": 100, "top_k": 0, "top_p": 1, "min_p": 0.5, "ignore_eos": True}
NOISE_TOKENS = {str(token): 100 for token in range(1000, 1050)}

Sample = dict[str, float]


def report(cells: list[str], programs: dict[str, Callable[[], Sample]], turns: int, key: str) -> None:
    """The second program's figure over the first's."""
    plain, other = take_turns(programs, turns).values()
    ratios = sorted(b[key] / a[key] for a, b in zip(plain, other, strict=True))
    cells += [f"{statistics.median(sample[key] for sample in samples):.1f}" for samples in (plain, other)]
    cells += [f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"]
    if made := sum(sample.get("made", 0) for sample in other):
        cells += [f"{sum(sample['accepted'] for sample in other) / made:.0%} of {made / turns:.0f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def bench(options: argparse.Namespace, *flags: str) -> Sample:
    tokens = 64
    command = [options.qwick, "bench", "-m", options.model, "-p", "0", "-n", str(tokens), "-rep", "1", "--json"]
    [row] = run_json([*command, *flags])
    speed = row["tokens_per_second"]
    return {"speed": speed, "step_ms": 1000 * tokens / speed / (tokens - row["drafts"]["accepted"])}


def chat(server: Server, prompt: str, fields: dict[str, Any]) -> Sample:
    def counts() -> list[float]:
        return [server.metric(f"vllm:spec_decode_num_{name}_tokens_total") for name in ("draft", "accepted")]

    def seconds() -> float:
        return server.metric("vllm:request_decode_time_seconds_sum")

    before, start = counts(), seconds()
    body = {"messages": [turn("user", prompt)], "max_tokens": 200, "temperature": 0, "seed": 1} | fields
    with server.call("/v1/chat/completions", body) as response:
        tokens = json.load(response)["usage"]["completion_tokens"]
    time.sleep(0.2)  # for reading ahead
    made, accepted = (now - then for now, then in zip(counts(), before, strict=True))
    return {"speed": (tokens - 1) / (seconds() - start), "made": made, "accepted": accepted}


def rounds(options: argparse.Namespace) -> None:
    for depth in options.depths:
        programs = {name: partial(bench, options, "--speculate", name) for name in ("off", depth)}
        report([options.model, f"{depth} drafts, ms a step"], dict(programs), options.turns, "step_ms")


def head(options: argparse.Namespace) -> None:
    programs = {name: partial(bench, options, "--head", name) for name in ("full", "two-stage")}
    report([options.model, "Two-stage head, tokens/s"], dict(programs), options.turns, "speed")


def chats(options: argparse.Namespace, prompts: dict[str, str], fields: dict[str, Any]) -> None:
    bench(options, "--speculate", "1")  # leaves an MTP head's draft head in the store
    flags = ["--head", "full", "--context", "4096", "--speculate"]
    with serve(options, *flags, "off") as plain, serve(options, *flags, "auto") as drafting:
        for server in plain, drafting:  # faults in the weights
            chat(server, "Hello", {"max_tokens": 8, "ignore_eos": True})
        for name, prompt in prompts.items():
            programs = {str(server.port): partial(chat, server, prompt, fields) for server in (plain, drafting)}
            report([options.model, f"{name}, tokens/s"], dict(programs), options.turns, "speed")


def main() -> None:
    benchmarks: dict[str, Callable[[argparse.Namespace], None]] = {
        "rounds": rounds,
        "head": head,
        "texts": partial(chats, prompts=TEXTS, fields={}),
        "wrong": partial(chats, prompts={"Wrong drafts": "Hello"}, fields=NOISE | {"logit_bias": NOISE_TOKENS}),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--qwick", default=str(REPOSITORY / "build/qwick"))
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--depths", nargs="+", default=["2"], metavar="N", help="for rounds")
    options = parser.parse_args()
    print("| Model | Test | Plain | With it | Ratio | Drafts accepted |\n| --- | --- | --- | --- | --- | --- |")
    for model in options.models:
        options.model = model
        benchmarks[options.benchmark](options)


if __name__ == "__main__":
    main()
