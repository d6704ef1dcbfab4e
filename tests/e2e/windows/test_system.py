"""What the Windows program does otherwise than the Linux one."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from built import BUILD
from mock_hub import read_folder
from program import CHECKPOINTS, REPOSITORY, Qwick
from server_process import HYBRID, ledger
from tokenizers import Tokenizer

NAME = "owner/model"
COPY = "Copy: owl cat yak."
COPIED = "Here: owl cat yak."


def as_on_windows(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def test_chinese_arrives_the_same_from_an_argument_a_pipe_and_a_file(qwick: Qwick):
    text = '你好，𠀀 "世界"\\'
    notepad = qwick.folder / "提示.txt"
    notepad.write_text(text + "\r\n", encoding="utf-16", newline="")
    options = [HYBRID, "--max-tokens", 1]
    runs = [
        qwick.answers(*options, text),
        qwick.answers(*options, input=text + "\r\n"),
        qwick.answers(*options, "-f", notepad),
    ]
    [tokens, piped, read] = [run[0]["prompt_token_ids"] for run in runs]
    assert tokens == piped == read
    assert text in Tokenizer.from_file(str(HYBRID / "tokenizer.json")).decode(tokens)
    assert "--encoding GB18030" in qwick.error("run", HYBRID, input="你好".encode("gbk"), status=2)


def test_a_pipe_gets_the_very_bytes(qwick: Qwick):
    assert qwick("run", HYBRID, COPY, "--temperature", 0).stdout == COPIED + "\n"
    assert "没有" in qwick.error("run", ".\\没有", "Hi", status=3)


def test_long_chinese_paths_with_a_drive_and_backslashes(qwick: Qwick):
    deep = qwick.folder / ("很长的 文件夹" * 10) / ("x" * 200)
    model = shutil.copytree(HYBRID, deep / "模型")
    qwick.env["QWICK_HOME"] = as_on_windows(deep / "仓库")
    for name in [as_on_windows(model), as_on_windows(model) + "\\", "\\\\?\\" + as_on_windows(model / "config.json")]:
        assert qwick.answers(name, COPY)[0]["text"] == COPIED
    assert len(list(deep.glob("仓库/converted/*.qwick"))) == 1
    qwick("rm", as_on_windows(model))
    assert list(deep.glob("仓库/converted/*")) == []


def test_a_colon_never_makes_a_hidden_stream(qwick: Qwick, hub):
    assert "Windows allows no ':'" in qwick.error("convert", HYBRID, "-o", "qwen3.5:0.8b", status=2)
    index = json.dumps({"weight_map": {"x": "C:a.safetensors"}}).encode()
    hub.publish(NAME, read_folder(HYBRID) | {"C:a.safetensors": b"weights", "model.safetensors.index.json": index})
    assert "Windows allows no ':'" in qwick.error("pull", NAME, status=4)
    assert [path for path in qwick.folder.rglob("*") if ":" in path.name] == []


def test_a_served_model_is_updated_and_removed_without_harm(qwick: Qwick, hub, serve):
    hub.publish(NAME, read_folder(HYBRID))
    server = serve(NAME)
    hub.publish(NAME, read_folder(CHECKPOINTS / "qwen3_5"))
    qwick("pull", NAME)
    assert qwick.answers(NAME, COPY, "--max-tokens", 9)[0]["text"] != COPIED
    assert server.chat(COPY).text == COPIED
    qwick("rm", NAME)
    assert NAME not in qwick("list").stdout
    assert server.chat("Copy: bee yak.").text == "Here: bee yak."
    server.stop()
    assert [path for path in qwick.store.rglob("*") if path.is_file()] == []


def test_the_cache_is_committed_as_it_fills(serve, slow_model):
    """Wine makes committed memory writable, and Linux counts that."""
    server = serve(slow_model[0])

    def committed_mebibytes():
        return int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024

    at_start = committed_mebibytes()
    assert at_start < 500
    server.chat(ledger(400), max_tokens=1)
    assert committed_mebibytes() > at_start


def test_downloads_go_through_the_systems_proxy(qwick: Qwick, hub, tmp_path):
    """The mock hub serves as the proxy too. The settings are a user's, so they get a Windows of their own."""
    hub.publish(NAME, read_folder(HYBRID))
    proxy = hub.url.removeprefix("http://").encode()
    settings = b"".join(number.to_bytes(4, "little") for number in (0x46, 0, 3, len(proxy))) + proxy + bytes(40)
    key = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings\Connections"
    script = 'wine64 reg add "$0" /f /v DefaultConnectionSettings /t REG_BINARY /d "$1" && wine64 "$2" pull "$3"'
    arguments = [key, settings.hex(), BUILD / "qwick.exe", NAME]
    command = [REPOSITORY / "scripts/with-wine", tmp_path / "prefix", "sh", "-c", script, *arguments]
    # No name under .localhost is looked up on the network, and nothing listens on port 1.
    subprocess.run(command, env=qwick.env | {"HF_ENDPOINT": "http://hub.localhost:1"}, check=True, timeout=600)
    assert "tokenizer.json" in hub.downloads()
    shutil.rmtree(tmp_path / "prefix")


def test_onnx_runtime_is_found_in_the_python_on_the_path(qwick: Qwick):
    python = qwick.folder / "python"
    python.mkdir()
    (python / "python.exe").touch()
    (python / "Lib").symlink_to(BUILD / "python/Lib")
    qwick.env["WINEPATH"] += ";" + as_on_windows(python)
    export = REPOSITORY / "tests/data/exports/onnx-tiny-qwen3.5"
    assert qwick.answers(export, COPY, "--backend", "onnxruntime")[0]["text"] == COPIED


@pytest.mark.parametrize(
    "arguments, part",
    [
        (["run", HYBRID, "Hi", "--backend", "cuda"], "CUDA back end; use --backend vulkan"),
        (["run", HYBRID, "Hi", "--backend", "ascend"], "Ascend back end"),
        (["serve", HYBRID, "--port", 0, "--grpc-port", 0], "gRPC"),
    ],
)
def test_what_is_left_out_is_named(qwick: Qwick, arguments, part):
    assert f"qwick for Windows has no {part}" in qwick.error(*arguments, status=5)
