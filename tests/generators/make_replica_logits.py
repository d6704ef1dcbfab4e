#!/usr/bin/env python3
"""Store a sample of transformers' logits for the replica of Qwen3.5-0.8B, so that `make test` needs no PyTorch.

Run it again when the replica's values change. Needs torch and transformers, and 6 GB of memory.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from replica import write_replica
from replica.manifest import DATA, read_manifest

OUTPUT = DATA / "manifests/Qwen3.5-0.8B.logits.npz"
SAMPLED_IDS = np.arange(0, 248320, 4001)

# Longer than a step of logits_probe, and with marks on which Qwen3.5's split differs from Qwen3's.
QUESTION = (
    "I'm packing for 12 days in the hills: a lantern, 3 crates of apples, 250 m of rope and a kettle. "
    "我们的俱乐部星期六早上出发，晚上在河边扎营。नमस्ते, क्या आप मेरी मदद कर सकते हैं? "
    "Où est la boulangerie la plus proche ? 🦩 Then fix this: def total(xs): return sum(x ** 2 for x in xs if x > 0). "
    "Which of these things did I name first, and how many crates were there? "
    "Answer in two short sentences, without a list, and tell me what I have forgotten."
)


def chat_tokens(folder: Path) -> list[int]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    messages = [{"role": "user", "content": QUESTION}]
    return list(tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False))


def load_model(folder: Path) -> Any:
    [class_name] = transformers.AutoConfig.from_pretrained(folder).architectures
    model, report = getattr(transformers, class_name).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if any(report.values()):
        raise RuntimeError(f"transformers did not load {folder} cleanly: {report}")
    return model


def logits_of(model: Any, tokens: list[int]) -> NDArray[np.float32]:
    with torch.no_grad():
        return np.asarray(model(input_ids=torch.tensor([tokens])).logits[0].numpy())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_replica(read_manifest("Qwen3.5-0.8B"), Path(scratch, "replica"), Path(scratch))
        tokens = chat_tokens(folder)
        logits = logits_of(load_model(folder), tokens)
    np.savez(OUTPUT, question=QUESTION, tokens=tokens, sampled_ids=SAMPLED_IDS, logits=logits[:, SAMPLED_IDS])


if __name__ == "__main__":
    main()
