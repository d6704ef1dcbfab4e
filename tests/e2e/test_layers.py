"""Each folder under src/ includes only the layers below it, and only base/os/ calls the operating system."""

import re
from pathlib import Path

import pytest
from program import REPOSITORY

# A layer may also include base and types, and whatever the layers named here may include.
BELOW = {
    "base": [],
    "types": [],
    "names": [],
    "quant": [],
    "formats": ["names", "quant"],
    "text": [],
    "grammar": ["text"],
    "image": [],
    "ops": ["quant"],
    "backends/cpu": ["ops"],
    "backends/ascend": ["ops"],
    "backends/cuda": ["ops"],
    "backends/khronos": ["ops"],
    "backends/vulkan": ["backends/khronos"],
    "backends/opencl": ["backends/khronos"],
    "backends/onnxruntime": ["ops", "formats"],
    "models": ["ops", "formats"],
    "calibration": ["models", "backends/cpu", "text"],
    "cache": ["ops"],
    "engine": ["cache"],
    "chat": ["grammar"],
    "messages": [],
    "hub": ["names"],
    "api": [
        "calibration",
        "engine",
        "models",
        "backends/cpu",
        "backends/ascend",
        "backends/cuda",
        "backends/vulkan",
        "backends/opencl",
        "backends/onnxruntime",
        "chat",
        "image",
        "messages",
        "hub",
        "qwick",
    ],
    "remote": ["hub", "qwick"],
    "server": ["messages", "names", "qwick"],
    "cli": ["server", "remote"],
    "qwick": [],
}
OPEN_TO_ALL = {"qwick/error.h", "qwick/pooling.h", "qwick/reasoning_effort.h", "qwick/types.h"}

# Of the headers that end in .h, these belong to portable libraries or to compilers. All others are the system's.
LIBRARIES = (
    r"(curl|fmt|grpcpp|libexif|openssl|vulkan|webp|CL)/"
    r"|(arm_neon|cuda_\w+|gif_lib|histedit|hwloc|iconv|[ix]mmintrin|jerror|jpeglib|pcre2|png|qwen\.grpc\.pb|sodium|utf8proc)\.h"
)
# The C++ library's own headers declare some system calls too.
SYSTEM_CALLS = r"\b(getenv|setenv|fopen|fileno|popen|system|signal|sigaction|kill|socket|setlocale|\w+time_r|memmem)\("
# On Windows these of std::filesystem go wrong, so base/os/folders.h has its own.
FOLDER_CALLS = r"\b(?:fs|filesystem)::(absolute|\w*canonical|\w*_iterator|remove\w*|rename|symlink_\w+|is_symlink)\b"


def layer_of(name: str) -> str | None:
    return next((layer for layer in BELOW if name.startswith(layer + "/")), None)


def reach(layer: str) -> set[str]:
    return {layer}.union(*map(reach, BELOW[layer]))


def forbidden_includes(name: str, text: str) -> list[str]:
    layer = layer_of(name)
    assert layer, f"{name} is in no layer"
    # Public headers stand alone, and the bottom layer knows nothing of models.
    allowed = {layer} if layer in ("qwick", "base") else reach(layer) | {"base", "types"}
    includes = re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', text, re.MULTILINE)
    ours = [header for quote, header in includes if quote == '"' or layer_of(header)]
    return [header for header in ours if ".." in header or not (header in OPEN_TO_ALL or layer_of(header) in allowed)]


def uses_of_the_system(text):
    headers = re.findall(r"^\s*#\s*include\s*<(.+\.h|csignal)>", text, re.MULTILINE)
    code = re.sub(r"//.*", "", text)
    calls = re.findall(r"(?<![.>\w])(?<!void )" + SYSTEM_CALLS, code) + re.findall(FOLDER_CALLS, code)
    calls += re.findall(r"\b(_WIN32|_WIN64|__MINGW\d+__|__linux__|base/os/(?:linux|windows))\b", code)
    return [header for header in headers if not re.match(LIBRARIES, header)] + calls


def sources_under(root):
    paths = [path for path in root.rglob("*") if path.suffix in (".h", ".cpp", ".inc", ".cu", ".cuh")]
    assert paths
    return {str(path.relative_to(root)): path.read_text(encoding="utf-8") for path in paths}


def test_only_base_os_calls_the_system():
    sources = sources_under(REPOSITORY / "src")
    found = {name: uses_of_the_system(text) for name, text in sources.items() if not name.startswith("base/os/")}
    assert {name: uses for name, uses in found.items() if uses} == {}


def test_the_check_notices_a_system_call():
    text = '#include <fmt/core.h>\n#include <sys/stat.h>\nauto home = std::getenv("HOME");\nwakeup->signal();'
    assert uses_of_the_system(text) == ["sys/stat.h", "getenv"]
    assert uses_of_the_system("#ifdef _WIN32\nfs::rename(a, b);") == ["rename", "_WIN32"]


def test_the_forward_pass_knows_no_source_format():
    included = re.findall(r'#include "formats/(\w+)/', "".join(sources_under(REPOSITORY / "src/models").values()))
    assert set(included) == {"model", "model_file"}


@pytest.mark.parametrize("root", [REPOSITORY / "src", REPOSITORY / "include"], ids=lambda root: root.name)
def test_includes_point_downward(root: Path) -> None:
    found = {name: forbidden_includes(name, text) for name, text in sources_under(root).items()}
    assert {name: headers for name, headers in found.items() if headers} == {}


@pytest.mark.parametrize(
    "name, header",
    [
        ("ops/a.cpp", '"models/a.h"'),
        ("cli/a.cpp", "<engine/a.h>"),
        ("server/a.cpp", '"chat/a.h"'),
        ("engine/a.cpp", '"qwick/model.h"'),
        ("text/a.cpp", '"text/../ops/a.h"'),
        ("qwick/a.h", '"base/a.h"'),
        ("base/a.h", '"types/a.h"'),
        ("engine/a.cpp", '"models/decoder.h"'),
    ],
)
def test_the_check_notices_a_breach(name: str, header: str) -> None:
    assert forbidden_includes(name, f"#include <vector>\n#include {header}\n") == [header[1:-1]]
