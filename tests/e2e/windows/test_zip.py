"""The zip that `make windows` makes, as a user unpacks it."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from built import BUILD
from program import REPOSITORY, Qwick
from server_process import HYBRID

TOOLS = BUILD / "tools"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# These come with every Windows 10.
OF_WINDOWS = (
    r"(api-ms-win-.*|advapi32|bcrypt|crypt32|iphlpapi|kernel32|mswsock"
    r"|ntdll|secur32|shell32|shlwapi|user32|winhttp|wldap32|ws2_32)\.dll"
)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip") / "我的 程序"
    [archive] = BUILD.glob("qwick-*-windows-x64.zip")
    with zipfile.ZipFile(archive) as contents:
        contents.extractall(folder)
    return folder / archive.stem


@pytest.fixture
def linux_qwick(tmp_path):
    """Runs the Linux build, whose folder holds the Windows build's."""

    def run(*args, store=tmp_path / "linux-store"):
        env = os.environ | {"QWICK_HOME": str(store), "CUDA_VISIBLE_DEVICES": ""}
        return subprocess.check_output([BUILD.parent / "qwick", *map(str, args)], env=env, input="", text=True)

    return run


def test_it_holds_each_library_that_it_needs_with_its_licence(unpacked):
    held = {path.name.lower() for path in unpacked.glob("*.dll")}
    objdump = TOOLS / "compiler/bin/x86_64-w64-mingw32-objdump"
    headers = subprocess.check_output([objdump, "-p", "qwick.exe", *unpacked.glob("*.dll")], cwd=unpacked, text=True)
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)}
    assert "libcurl.dll" in needed
    assert [name for name in needed - held if not re.fullmatch(OF_WINDOWS, name)] == []
    assert [name for name in held - {"libqwick.dll"} if not any((unpacked / "licenses" / name).iterdir())] == []


def test_on_a_fresh_windows_it_downloads_a_model_and_holds_a_chat(unpacked, linux_qwick, hub, tmp_path):
    folder = Path(linux_qwick("pull", SMOL, store=BUILD.parent / "test-store").strip())
    hub.publish(SMOL, {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()})
    prefix = tmp_path / "prefix"
    chat = subprocess.run(
        [
            REPOSITORY / "scripts/with-wine",
            prefix,
            "wine64",
            unpacked / "qwick.exe",
            "chat",
            SMOL,
            "--temperature",
            "0",
            "--max-tokens",
            "20",
        ],
        input="What is the capital of France?\r\nWhich river runs through it?\r\n",
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "HF_ENDPOINT": hub.url},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert chat.returncode == 0, chat.stderr
    first, *_, last = chat.stdout.strip().splitlines()
    assert "Paris" in first and "Seine" in last
    assert len(list(prefix.glob("drive_c/users/*/AppData/Local/qwick/converted/SmolLM2-135M*.qwick"))) == 1
    shutil.rmtree(prefix)


@pytest.mark.parametrize("model", [HYBRID, REPOSITORY / "tests/data/checkpoints/qwen4_exp"], ids=lambda path: path.name)
def test_a_model_converted_on_either_system_runs_on_the_other(qwick: Qwick, linux_qwick, model):
    ours, theirs = qwick.folder / "from-windows", qwick.folder / "from-linux"
    qwick("convert", model, "-o", ours)
    linux_qwick("convert", model, "-o", theirs)
    ask = ["Copy: owl cat yak.", "--temperature", 0, "--max-tokens", 8, "--json"]
    answers = [
        json.loads(text)["token_ids"]
        for text in (
            qwick("run", theirs, *ask).stdout,
            linux_qwick("run", ours, *ask),
            linux_qwick("run", theirs, *ask),
        )
    ]
    assert answers[0] == answers[1] == answers[2]


def test_a_program_is_built_on_its_library_and_catches_its_errors(unpacked, qwick: Qwick):
    build = qwick.folder / "examples"
    toolchain = ["--toolchain", REPOSITORY / "cmake/Windows.cmake", f"-DQWICK_WINDOWS_TOOLS={TOOLS}"]
    library = f"-Dqwick_DIR={unpacked}/lib/cmake/qwick"
    subprocess.run(["cmake", "-G", "Ninja", "-S", unpacked / "examples", "-B", build, *toolchain, library], check=True)
    subprocess.run(["cmake", "--build", build, "--target", "hello"], check=True)
    qwick.binary, qwick.env["WINEPATH"] = build / "hello", str(unpacked)
    assert qwick(HYBRID).stdout == "The largest is 8.\r\n"
    assert "absent" in qwick("./absent", status=1).stderr
