"""A trained model, fetched from the real hub by name."""

import json
import os
import subprocess
from pathlib import Path


def test_a_trained_model_holds_a_conversation(build_dir: Path) -> None:
    def qwick(command: str, *arguments: str, text: str = "") -> str:
        return subprocess.run(
            [build_dir / "qwick", command, "HuggingFaceTB/SmolLM2-135M-Instruct", "--temperature", "0", *arguments],
            input=text,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            env=os.environ | {"QWICK_HOME": str(build_dir / "test-store")},
        ).stdout

    answer = json.loads(qwick("run", "What is the capital of France?", "--max-tokens", "100", "--json"))
    assert "Paris" in answer["text"]
    assert answer["finish_reason"] == "stop"

    replies = qwick("chat", "--max-tokens", "30", text="My name is Ottilie. Please greet me.\nWhat is my name?\n")
    assert "Ottilie" in replies.strip().splitlines()[-1]
