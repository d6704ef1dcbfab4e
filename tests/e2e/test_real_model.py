"""A trained model, fetched from the real hub by name."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from built import command_for


def test_a_trained_model_holds_a_conversation(build_dir: Path, working_apis: list[str]) -> None:
    store = build_dir / "test-store"  # keeps the download between runs
    shutil.rmtree(store / "converted", ignore_errors=True)

    def qwick(command: str, *arguments: str, text: str = "", stderr: int | None = None) -> str:
        greedy = [] if command == "verify" else ["--temperature", "0"]
        return subprocess.run(
            [*command_for(build_dir / "qwick"), command, "HuggingFaceTB/SmolLM2-135M-Instruct", *greedy, *arguments],
            input=text,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            check=True,
            env=os.environ | {"QWICK_HOME": str(store)},
        ).stdout

    question = ["What is the capital of France?", "--max-tokens", "20"]
    answer = json.loads(qwick("run", *question, "--quant", "bf16", "--head", "full", "--json"))
    assert (answer["text"], answer["finish_reason"]) == ("The capital of France is Paris.", "stop")
    first_run = qwick("run", *question, stderr=subprocess.STDOUT)
    assert "Converting the weights to q4 100%" in first_run and "Paris" in first_run

    for backend in working_apis:
        assert qwick("run", *question, "--quant", "bf16", "--backend", backend) == answer["text"] + "\n"

    for quant in ["bf16", "q4"]:
        assert qwick("verify", "--quant", quant).count("tokens exactly") == 3

    replies = qwick("chat", "--max-tokens", "20", text="What is the capital of France?\nWhich river runs through it?\n")
    assert "Seine" in replies.strip().splitlines()[-1]
