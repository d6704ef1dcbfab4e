"""The Vulkan and OpenCL back ends, as a user meets them. Without a GPU they run on lavapipe and PoCL."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from drawing import plain, saved
from drivers import APIS, COMPILING, caches
from program import Qwick, not_in_wine
from server_process import HYBRID


@pytest.fixture(autouse=True)
def driver_caches(qwick: Qwick, build_dir: Path) -> None:
    qwick.env |= caches(build_dir)


@pytest.fixture
def opencl(working_apis: list[str]) -> None:
    if "opencl" not in working_apis:
        pytest.skip("this PoCL cannot compile for this processor")


@pytest.mark.parametrize("api", APIS)
def test_a_chat_with_thoughts_pictures_and_drafts_gets_the_cpus_answers(
    qwick: Qwick, api: str, request: pytest.FixtureRequest
) -> None:
    if api == "opencl":
        request.getfixturevalue("opencl")
    (qwick.folder / "a.png").write_bytes(saved(plain("blue", 256, 256), "PNG"))
    lines = "Ann has figs.\nBob has plums.\nWhat does Ann have?\n/stats\n/reset\n<img>a.png</img>What colour is this?\n"

    def chat(backend: str) -> tuple[str, str]:
        options = ["--backend", backend, "--temperature", 0, "--speculate", 3, "--think"]
        result = qwick("chat", HYBRID, *options, input=lines, timeout=COMPILING)
        return result.stdout, result.stderr

    (answers, report), (expected, _) = chat(api), chat("cpu")
    assert answers == expected
    assert "figs" in answers and "It is blue." in answers
    assert re.search(r"[1-9]\d* (cached|from the cache)", report)
    assert list(qwick.store.glob(f"devices/{api}-*/narrow_product-*"))


@pytest.mark.usefixtures("opencl")
def test_bench_compares_them_in_one_table(qwick: Qwick) -> None:
    options = ["bench", "-m", HYBRID, "-a", "cpu,vulkan,opencl", "-p", 8, "-n", 2, "-rep", 1]
    report = qwick(*options, timeout=COMPILING).stdout
    rows = [line for line in report.splitlines() if line.startswith("|")]
    assert [row.split("|")[1].strip() for row in rows[2:]] == [name for name in ["cpu", *APIS] for _ in range(2)]
    assert re.search(r"\|\n\nvulkan: .+\nopencl: .+\n$", report)


@pytest.mark.usefixtures("opencl")
def test_a_gpu_is_measured_once_whatever_the_threads(qwick: Qwick) -> None:
    options = ["bench", "-m", HYBRID, "-a", "cpu,opencl", "-t", "1,68", "-p", 0, "-n", 1, "-rep", 1, "--json"]
    results = json.loads(qwick(*options, timeout=COMPILING).stdout)
    assert [(each["backend"], each["threads"]) for each in results] == [("cpu", 1), ("cpu", 68), ("opencl", 1)]


@pytest.mark.parametrize("api", APIS)
def test_a_device_that_is_not_there_gets_the_list(qwick: Qwick, api: str) -> None:
    error = qwick.error("run", "no/such-model", "Hi", "--backend", api, "--device", "Voodoo", status=2)
    assert re.search(rf'there is no device "Voodoo"; 0: .*\({api}, software\)', error)


def test_auto_never_picks_a_software_device(qwick: Qwick) -> None:
    banner = qwick("chat", HYBRID, "--device", "llvmpipe").stderr
    assert 'using the CPU, because device "llvmpipe" is software' in banner
    assert not list(qwick.store.glob("devices/*"))


@pytest.mark.parametrize(("api", "variable"), [("vulkan", "VK_ICD_FILENAMES"), ("opencl", "OCL_ICD_VENDORS")])
def test_without_a_driver_it_says_what_to_install(qwick: Qwick, api: str, variable: str) -> None:
    (qwick.folder / "empty").mkdir()
    hidden = {variable: str(qwick.folder / "empty")}
    error = qwick.error("run", "no/such-model", "Hi", "--backend", api, env=hidden, status=5)
    assert re.search(rf"install the GPU's {api} driver, such as", error, re.IGNORECASE)


@not_in_wine("windows/test_zip.py checks what the Windows program needs")
def test_the_program_needs_neither_loader(qwick: Qwick) -> None:
    needed = subprocess.check_output(["readelf", "--dynamic", qwick.binary], text=True).lower()
    assert "libc.so" in needed and "vulkan" not in needed and "opencl" not in needed
