import json
import re
import resource
import shutil
import subprocess
from pathlib import Path

import mock_hub
import pytest
from mock_hub import Fault, MockHub, read_folder, tree_entry
from program import CHECKPOINTS, PATIENCE, Qwick, not_in_wine
from terminal import Terminal

NAME = "maker/tiny"
DEFAULT = "Qwen/Qwen3.5-0.8B"
STAND_IN = "HuggingFaceTB/SmolLM2-360M-Instruct"
INDEX = "model.safetensors.index.json"
SHARD = "part #1.safetensors"
ONE_TOKEN = ("Hello", "--max-tokens", 1)


def checkpoint(padding: int = 8 << 20) -> dict[str, bytes]:
    """A model with one shard, whose header is padded so that the download takes many reads."""
    files = read_folder(CHECKPOINTS / "llama")
    weights = files.pop("model.safetensors")
    end = 8 + int.from_bytes(weights[:8], "little")
    names = json.loads(weights[8:end]).keys() - {"__metadata__"}
    files[SHARD] = (end - 8 + padding).to_bytes(8, "little") + weights[8:end] + b" " * padding + weights[end:]
    files[INDEX] = json.dumps({"weight_map": dict.fromkeys(sorted(names), SHARD)}).encode()
    return files


@pytest.fixture
def files(hub: MockHub) -> dict[str, bytes]:
    published = checkpoint()
    hub.publish(NAME, published)
    return published


@pytest.fixture
def shard(qwick: Qwick) -> Path:
    return qwick.store / "models/huggingface" / NAME / "main" / SHARD


def kill_during_download(qwick: Qwick, hub: MockHub, *faults: Fault) -> None:
    """Lets the faults happen, then kills the download once it has reported 75% of the 80% that it is sent."""
    hub.faults = [*faults, Fault(stall_at=0.8)]
    process = qwick.start("run", NAME, *ONE_TOKEN, stdin=subprocess.DEVNULL, env={"HF_HUB_DOWNLOAD_TIMEOUT": "2"})
    assert any(re.search(rb"(7[5-9]|80)% of", line) for line in process.stderr)
    process.kill()
    process.wait()


def put_in_cache(qwick: Qwick, commit: str, files: dict[str, bytes]) -> None:
    """Lays files out as huggingface_hub does."""
    folder = qwick.hf_cache / "models--maker--tiny"
    for name, data in files.items():
        entry = tree_entry(name, data)
        blob, link = folder / "blobs" / entry.get("lfs", entry)["oid"], folder / "snapshots" / commit / name
        for path in (blob, link, folder / "refs/main"):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(data)
        link.symlink_to(blob)
    (folder / "refs/main").write_text(commit)


def test_fetches_only_what_it_runs_and_then_needs_no_network(qwick: Qwick, hub: MockHub) -> None:
    unused = ["README.md", "onnx/config.json", "pytorch_model.bin", "other.safetensors", "tiny-Q4_0.gguf"]
    hub.publish(NAME, dict.fromkeys(unused, b"unused") | checkpoint())
    [fetched] = qwick.answers(NAME, "Hello", "--max-tokens", 8)
    assert SHARD in hub.downloads() and not set(unused) & set(hub.downloads())

    hub.requests.clear()
    for model in (NAME, CHECKPOINTS / "llama"):
        assert qwick.answers(model, "Hello", "--max-tokens", 8)[0]["token_ids"] == fetched["token_ids"]
    assert hub.requests == []


def test_fetches_one_gguf_or_lists_the_choices(qwick: Qwick, hub: MockHub) -> None:
    gguf = (CHECKPOINTS / "qwen3.gguf").read_bytes()
    hub.publish(NAME, {"mmproj-F16.gguf": b"", "t-BF16.gguf": gguf, "t-Q4_K_M.gguf": gguf, "t-Q8_0.gguf": gguf})
    qwick("run", NAME + ":q8_0", *ONE_TOKEN)
    qwick("run", NAME, *ONE_TOKEN)
    assert ":BF16 :Q4_K_M :Q8_0" in qwick.error("run", NAME + ":F16", "Hello", status=3)
    assert hub.downloads() == ["t-Q8_0.gguf", "t-Q4_K_M.gguf"]


def test_resumes_after_a_stall_a_drop_and_a_kill(qwick: Qwick, hub: MockHub, files: dict, shard: Path) -> None:
    kill_during_download(qwick, hub, Fault(stall_at=0.3), Fault(drop_at=0.6))
    assert not shard.exists()
    qwick("run", NAME, *ONE_TOKEN)
    assert shard.read_bytes() == files[SHARD]
    assert hub.weight_bytes_sent < 1.1 * len(files[SHARD])


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(drop_at=0.5), Fault(ignore_range=True)],
        [Fault(drop_at=0.5), Fault(status=416)],
        [Fault(status=503), Fault(status=429)],
        [Fault(prefix=b"surplus")],
        [Fault(drop_at=tenths / 10) for tenths in range(1, 10)],
    ],
    ids=["range ignored", "range refused", "busy", "too long", "many drops"],
)
def test_outlasts_faults(qwick: Qwick, hub: MockHub, files: dict, shard: Path, faults: list[Fault]) -> None:
    hub.faults = list(faults)
    qwick("run", NAME, *ONE_TOKEN)
    assert hub.faults == []
    assert shard.read_bytes() == files[SHARD]


def test_starts_again_when_the_file_has_changed(qwick: Qwick, hub: MockHub, files: dict, shard: Path) -> None:
    kill_during_download(qwick, hub)
    changed = checkpoint(padding=9 << 20)
    hub.publish(NAME, changed)
    assert "has changed" in qwick("run", NAME, *ONE_TOKEN).stderr
    assert shard.read_bytes() == changed[SHARD]
    assert hub.downloads().count("tokenizer.json") == 1


def test_discards_a_file_with_a_flipped_bit(qwick: Qwick, hub: MockHub, files: dict, shard: Path) -> None:
    hub.faults = [Fault(flip_bit=True)]
    assert "checksum" in qwick.error("run", NAME, "Hello", status=9)
    assert list(shard.parent.glob(SHARD + "*")) == []
    qwick("run", NAME, *ONE_TOKEN)


def test_checks_small_files_too(qwick: Qwick, hub: MockHub, files: dict, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(mock_hub, "blob_id", lambda data: "0" * 40)
    assert "config.json" in qwick.error("run", NAME, "Hello", status=9)


def test_replaces_a_file_that_was_cut_short(qwick: Qwick, hub: MockHub, files: dict, shard: Path) -> None:
    qwick("run", NAME, *ONE_TOKEN)
    shard.write_bytes(b"cut")
    hub.requests.clear()
    qwick("run", NAME, *ONE_TOKEN)
    assert hub.downloads() == [SHARD]


def test_processes_share_one_download(qwick: Qwick, hub: MockHub, files: dict) -> None:
    processes = [qwick.start("run", NAME, *ONE_TOKEN, stdin=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait(PATIENCE) for process in processes] == [0, 0, 0]
    assert hub.weight_bytes_sent == len(files[SHARD])


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
def test_shows_a_bar_on_a_terminal_and_a_few_lines_elsewhere(qwick: Qwick, files: dict) -> None:
    log = qwick("run", NAME, *ONE_TOKEN).stderr
    assert 2 <= log.count(f"Downloading {SHARD}") <= 5
    assert "\r" not in log and "\x1b" not in log
    shutil.rmtree(qwick.store)
    terminal = Terminal(qwick, "run", NAME, *ONE_TOKEN)
    terminal.expect("Downloading")
    terminal.expect("100% of 8")


def test_checks_for_space_before_the_weights(qwick: Qwick, hub: MockHub, files: dict, monkeypatch) -> None:
    def inflated(name: str, data: bytes) -> dict[str, object]:
        return tree_entry(name, data) | ({"size": 1 << 60} if name == SHARD else {})

    monkeypatch.setattr(mock_hub, "tree_entry", inflated)
    assert "disk is too full" in qwick.error("run", NAME, "Hello", status=8)
    assert hub.weight_bytes_sent == 0


@not_in_wine("Windows has no limit on the size of a process's files")
def test_keeps_what_it_has_when_a_write_fails(qwick: Qwick, hub: MockHub, files: dict, shard: Path) -> None:
    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert "cannot write" in qwick.error("run", NAME, "Hello", status=8, preexec_fn=limit_files)
    assert {path.name: path.stat().st_size for path in shard.parent.glob("part*")} == {SHARD + ".partial": 1 << 20}


def test_names_from_the_hub_cannot_leave_the_store(qwick: Qwick, hub: MockHub) -> None:
    name = "../" * 6 + "escaped.safetensors"
    hub.publish(NAME, checkpoint() | {INDEX: json.dumps({"weight_map": {"a": name}}).encode(), name: b"x"})
    assert "not a plain path" in qwick.error("run", NAME, "Hello", status=4)
    assert not list(qwick.folder.rglob("escaped*"))


def test_the_token_goes_only_to_the_hub(qwick: Qwick, hub: MockHub, files: dict) -> None:
    with MockHub() as elsewhere:
        elsewhere.publish(NAME, files)
        hub.redirect_to = hub.next_page_at = elsewhere.url
        hub.faults = elsewhere.faults = [Fault(drop_at=0.5)]
        log = qwick("run", NAME, *ONE_TOKEN, "--verbose", env={"HF_TOKEN": "hf_madeup\n"}).stderr
    assert {request.authorization for request in hub.requests} == {"Bearer hf_madeup"}
    assert [request.authorization for request in elsewhere.requests] == [None, None]
    assert elsewhere.weight_bytes_sent == len(files[SHARD])
    assert "hf_madeup" not in log


def test_goes_through_a_proxy(qwick: Qwick, hub: MockHub, files: dict) -> None:
    with MockHub() as direct:
        qwick("run", NAME, *ONE_TOKEN, env={"HF_ENDPOINT": direct.url + "/", "http_proxy": hub.url})
    assert direct.requests == [] and SHARD in hub.downloads()


@pytest.mark.parametrize("http_status, status", [(401, 10), (403, 10), (404, 3), (503, 9)])
def test_passes_on_the_hubs_reason(qwick: Qwick, hub: MockHub, http_status: int, status: int) -> None:
    hub.refusals[NAME] = (http_status, "Ask the \x1b[2J owner")
    assert "Ask the \\x1b[2J owner" in qwick.error("run", NAME, "Hello", status=status)
    assert not qwick.store.exists()


def test_damage_in_the_store_is_mended_by_the_next_run(qwick: Qwick, files: dict, shard: Path) -> None:
    qwick("run", NAME, *ONE_TOKEN)
    with shard.open("r+b") as file:
        file.write(b"junk")
    assert "is damaged, so it is fetched again" in qwick("run", NAME, *ONE_TOKEN).stderr
    assert shard.read_bytes() == files[SHARD]


def test_stays_offline_when_told(qwick: Qwick, hub: MockHub, files: dict) -> None:
    assert "HF_HUB_OFFLINE" in qwick.error("run", NAME, "Hello", status=9, env={"HF_HUB_OFFLINE": "1"})
    assert "stand-in" not in qwick("chat", status=9, env={"HF_HUB_OFFLINE": "1"}).stderr
    assert hub.requests == []


def test_runs_from_the_hugging_face_cache(qwick: Qwick, hub: MockHub, files: dict) -> None:
    put_in_cache(qwick, hub.heads[NAME], files)
    qwick("run", NAME, *ONE_TOKEN)
    assert hub.requests == []


def test_fetches_only_what_the_cache_lacks_or_has_damaged(qwick: Qwick, hub: MockHub, files: dict) -> None:
    put_in_cache(qwick, "ab" * 20, {name: data for name, data in files.items() if name != "tokenizer.json"})
    next(qwick.hf_cache.rglob("config.json")).write_bytes(b" " * len(files["config.json"]))
    qwick("run", NAME, *ONE_TOKEN)
    assert hub.downloads() == ["config.json", "tokenizer.json"]


def test_a_folder_wins_over_a_hub_name(qwick: Qwick, hub: MockHub, files: dict) -> None:
    shutil.copytree(CHECKPOINTS / "llama", qwick.folder / NAME)
    qwick("run", NAME, *ONE_TOKEN)
    assert hub.requests == []


def test_a_placeholder_for_the_default_is_announced_and_not_remembered(qwick: Qwick, hub: MockHub) -> None:
    hub.publish(STAND_IN, read_folder(CHECKPOINTS / "llama"))
    hub.publish(DEFAULT, read_folder(CHECKPOINTS / "qwen3_5"))
    hub.refusals[DEFAULT] = (403, "Not in this region")
    log = qwick("chat").stderr
    assert "Not in this region" in log and "stand-in" in log and f"{STAND_IN}: llama" in log

    assert "Not in this region" in qwick.error("chat", DEFAULT, status=10)
    hub.refusals[DEFAULT] = (503, "Back soon")
    assert "Back soon" in qwick.error("chat", status=9)

    hub.refusals.clear()
    log = qwick("chat").stderr
    assert f"{DEFAULT}: qwen3_5" in log and "stand-in" not in log
