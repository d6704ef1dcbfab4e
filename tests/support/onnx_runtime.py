"""ONNX Runtime's official wheel, and GenAI as the oracle for the back end that uses it."""

import json
import os
import subprocess
import sys
from importlib import util
from pathlib import Path

GREEDY = """
import json, sys
import onnxruntime_genai as genai
folder, prompt, count = json.load(sys.stdin)
model = genai.Model(folder)
parameters = genai.GeneratorParams(model)
parameters.set_search_options(do_sample=False, max_length=len(prompt) + count, min_length=len(prompt) + count)
generator = genai.Generator(model, parameters)
generator.append_tokens(prompt)
while not generator.is_done():
    generator.generate_next_token()
print(json.dumps(generator.get_sequence(0).tolist()[len(prompt) :]))
"""


def wheel_folder() -> Path | None:
    """Finds it without importing it, which would start its telemetry. It needs Python 3.11."""
    package = util.find_spec("onnxruntime")
    return Path(package.origin).parent if package and package.origin else None


def library_path() -> str:
    # `make test-windows` has put the wheel for Windows there.
    in_wine = Path(os.environ.get("QWICK_BUILD_DIR", ""), "python/Lib/site-packages/onnxruntime/capi/onnxruntime.dll")
    if in_wine.exists():
        return str(in_wine)
    folder = wheel_folder()
    assert folder
    [path] = folder.glob("capi/libonnxruntime.so*")
    return str(path)


def greedy_tokens(folder: Path, prompt: list[int], count: int) -> list[int]:
    """It never picks a token that ends the text."""
    request, env = json.dumps([str(folder), prompt, count]), os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    tokens: list[int] = json.loads(
        subprocess.check_output([sys.executable, "-c", GREEDY], input=request, text=True, env=env)
    )
    return tokens
