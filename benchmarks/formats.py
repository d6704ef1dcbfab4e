#!/usr/bin/env python3
"""Time decoding with a format against decoding without one. They take turns on one server.

    tests/generators/make_replica.py Qwen3.5-0.8B replica && benchmarks/formats.py replica

The replica has Qwen3.5's real vocabulary. There are no drafts, and the head is the two-stage one, so a step is as short
as it gets. Each reply finds its masks afresh. Run nothing else meanwhile.
"""

import argparse
import time
from functools import partial
from typing import Any

from serving import REPOSITORY, serve
from speculation import chat, report


def record(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def text(**keywords: Any) -> dict[str, Any]:
    return {"type": "string"} | keywords


def many(items: dict[str, Any]) -> dict[str, Any]:
    """So that a random model does not stop early."""
    return {"type": "array", "items": items, "minItems": 200}


PERSON = record(
    name=text(maxLength=20),
    born=text(format="date"),
    role={"enum": ["reader", "author", "editor"]},
    score={"type": "number", "minimum": 0, "maximum": 10},
    active={"type": "boolean"},
)
TOOLS = [
    {"type": "function", "function": {"name": f"tool_{i}", "parameters": record(people=many(PERSON))}}
    for i in range(20)
]
FORMATS: dict[str, dict[str, Any]] = {
    "A list of records": {"guided_json": many(PERSON)},
    "A long string": {"guided_json": text(minLength=5000, maxLength=90000)},
    "Strings with a pattern": {"guided_json": many(text(pattern="^[A-Za-z ]{40,200}$"))},
    "A pattern of any letters": {"guided_json": many(text(pattern=r"^[\p{L} ]{20,80}$"))},
    "E-mail addresses": {"guided_json": many(text(format="email", maxLength=40))},
    "A required call among 20 tools": {"tools": TOOLS, "tool_choice": "required"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--qwick", default=str(REPOSITORY / "build/qwick"))
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    print("| Format | Setting up, ms | Free | With it | Ratio |\n| --- | --- | --- | --- | --- |")
    with serve(options, "--speculate", "off", "--head", "two-stage", "--context", "8192") as server:
        common = {"max_tokens": 128, "temperature": 0.7, "top_k": 20, "think": False}
        chat(server, "Hello", common | {"guided_regex": "a{20}"})  # indexes the vocabulary
        for name, fields in FORMATS.items():
            start = time.monotonic()
            with server.call(
                "/v1/chat/completions", {"messages": [{"role": "user", "content": "Hi"}], "stream": True} | fields
            ):
                set_up = time.monotonic() - start
            free = {"tools": fields.get("tools"), "ignore_eos": True}
            programs = {
                "free": partial(chat, server, "Hi", common | free),
                name: partial(chat, server, "Hi", common | fields),
            }
            report([name, f"{1000 * set_up:.0f}"], dict(programs), options.turns, "speed")


if __name__ == "__main__":
    main()
