"""Exports a checkpoint with MNN's or ONNX Runtime GenAI's own tool, and runs the export with their runtimes.

Each call runs in a process of its own, since the exporters import modules by bare names that clash.
"""

import os
import subprocess
import sys
import tempfile
from importlib import import_module, util
from pathlib import Path

import numpy as np
import numpy.typing as npt

Logits = npt.NDArray[np.float32]


def run_python(*arguments: object) -> None:
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory() as scratch:  # for the logs that they leave
        subprocess.run([sys.executable, *map(str, arguments)], check=True, env=environment, cwd=scratch)


def export_mnn(checkpoint: Path, folder: Path, options: str = "", exporter: Path | None = None) -> None:
    """`exporter` is transformers/llm/export in MNN's source. The default is the llmexport package."""
    if exporter is None:
        package = util.find_spec("llmexport")
        assert package and package.origin
        exporter = Path(package.origin).parent
    run_python(__file__, exporter, "--path", checkpoint, "--export", "mnn", "--dst_path", folder, *options.split())


def export_onnx(checkpoint: Path, folder: Path, options: str) -> None:
    builder = "onnxruntime_genai.models.builder"
    run_python("-m", builder, "-i", checkpoint, "-o", folder, "-e", "cpu", *options.split())


def runtime_logits(folder: Path, tokens: list[int]) -> Logits:
    with tempfile.TemporaryDirectory() as scratch:
        run_python(__file__, "logits", folder, Path(scratch, "logits.npy"), *tokens)
        logits: Logits = np.load(Path(scratch, "logits.npy"))
    return logits.reshape(len(tokens), -1)


def mnn_logits(folder: Path, tokens: list[int]) -> Logits:
    model = import_module("MNN.llm").create(str(folder / "config.json"))
    # These make it compute in floats, and leave the vision tower out.
    model.set_config({"all_logits": True, "precision": "high", "memory": "high", "is_visual": False, "thread_num": 1})
    model.load()
    logits = model.forward(tokens)
    values = np.array(logits.read(), np.float32)
    del logits  # it must not outlive the model
    return values


def onnx_logits(folder: Path, tokens: list[int]) -> Logits:
    genai = import_module("onnxruntime_genai")
    model = genai.Model(str(folder))
    generator = genai.Generator(model, genai.GeneratorParams(model))
    generator.append_tokens(tokens)
    return np.array(generator.get_output("logits"), np.float32)


def main() -> None:
    sys.modules["MNN.tools.utils.log"] = None  # type: ignore[assignment]  # importing it runs pip and sends telemetry
    task = sys.argv.pop(1)
    if task == "logits":
        folder, tokens = Path(sys.argv[1]), list(map(int, sys.argv[3:]))
        np.save(sys.argv[2], (mnn_logits if (folder / "llm.mnn").exists() else onnx_logits)(folder, tokens))
    else:
        sys.path.insert(0, task)
        import_module("llmexport").main()


if __name__ == "__main__":
    main()
