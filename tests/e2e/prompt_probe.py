"""Runs tests/tools/prompt_probe.cpp, and finds the real tokenizers to run it with."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import qwen_tokenizers
from built import command_for
from huggingface_hub import hf_hub_download


@dataclass
class Refusal:
    message: str


def ask(build_dir: Path, requests: list[dict[str, Any]], tokenizer: Path | None = None) -> list[Any]:
    """The result of each request, or a Refusal."""
    finished = subprocess.run(
        [*command_for(build_dir / "probes" / "prompt_probe"), *([tokenizer] if tokenizer else [])],
        input="".join(json.dumps(request) + "\n" for request in requests).encode(),
        stdout=subprocess.PIPE,
        check=True,
        timeout=120,
    )
    replies = [json.loads(line) for line in finished.stdout.splitlines()]
    assert len(replies) == len(requests)
    return [Refusal(reply["error"]) if "error" in reply else reply["result"] for reply in replies]


def real_tokenizer(family: str, build_dir: Path) -> Path:
    if family == "SmolLM2":
        return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    return qwen_tokenizers.tokenizer_json(family, build_dir / "tokenizers")
