"""The three hubs, and the commands for the store."""

import json
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from mock_hub import Fault, MockHub, read_folder
from program import CHECKPOINTS, PATIENCE, Qwick

NAME = "maker/tiny"
ONE_TOKEN = ("Hello", "--max-tokens", 1)
FILES = {name: data for name, data in read_folder(CHECKPOINTS / "llama").items() if name != "expected.bin"}
GGUF = (CHECKPOINTS / "qwen3.gguf").read_bytes()
ENDPOINTS = {"huggingface": "HF_ENDPOINT", "modelscope": "MODELSCOPE_DOMAIN", "modelers": "OPENMIND_HUB_ENDPOINT"}
TOKENS = {"HF_TOKEN": "first", "MODELSCOPE_API_TOKEN": "second", "OPENMIND_HUB_TOKEN": "third"}

on_every_hub = pytest.mark.parametrize("kind", ENDPOINTS)


@pytest.fixture
def hubs(qwick: Qwick, hub: MockHub) -> Iterator[dict[str, MockHub]]:
    with MockHub("modelscope") as modelscope, MockHub("modelers") as modelers:
        mocks = {"huggingface": hub, "modelscope": modelscope, "modelers": modelers}
        for kind, mock in mocks.items():
            mock.publish(NAME, FILES)
            qwick.env[ENDPOINTS[kind]] = mock.url
        yield mocks


def pull(qwick: Qwick, *arguments: object, **options) -> Path:
    return Path(qwick("pull", *arguments, **options).stdout.removesuffix("\n"))


def listed(qwick: Qwick, *arguments: object) -> list[tuple]:
    return [(m["name"], m["hub"], m["revision"]) for m in json.loads(qwick("list", "--json", *arguments).stdout)]


def files_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_real_client_accepts_the_hugging_face_mock(hub: MockHub, tmp_path: Path) -> None:
    hub.publish(NAME, FILES)
    assert files_in(Path(snapshot_download(NAME, endpoint=hub.url, cache_dir=tmp_path, token=False))) == FILES


@on_every_hub
def test_pulls_from_the_chosen_hub_alone_and_then_needs_none(qwick: Qwick, hubs: dict, kind: str) -> None:
    hubs[kind].faults = [Fault(drop_at=0.5)]
    folder = pull(qwick, NAME, "--hub", kind, env=TOKENS)
    assert folder == qwick.store / "models" / kind / NAME / "main"
    assert files_in(folder) == FILES
    assert hubs[kind].weight_bytes_sent == len(FILES["model.safetensors"])
    for token, (other, mock) in zip(TOKENS.values(), hubs.items(), strict=True):
        cookie = f"m_session_id={token}" if other == "modelscope" else None
        sent = {(request.authorization, request.cookie) for request in mock.requests}
        assert sent == ({(f"Bearer {token}", cookie)} if other == kind else set())
        mock.requests.clear()

    qwick("run", NAME, *ONE_TOKEN)
    assert [mock.requests for mock in hubs.values()] == [[], [], []]


@on_every_hub
def test_faults_are_told_apart(qwick: Qwick, hubs: dict, kind: str) -> None:
    hubs[kind].faults = [Fault(flip_bit=True)]
    assert "checksum" in qwick.error("pull", NAME, "--hub", kind, status=9)
    assert "Repository not found" in qwick.error("pull", "maker/other", "--hub", kind, status=3)
    hubs[kind].refusals[NAME] = (403, "Ask the owner")
    assert list(TOKENS)[list(ENDPOINTS).index(kind)] in qwick.error("pull", NAME, "--hub", kind, status=10)
    assert ENDPOINTS[kind] in qwick.error("pull", NAME, "--hub", kind, status=2, env={ENDPOINTS[kind]: "ftp://x"})


@on_every_hub
def test_a_name_in_a_listing_cannot_leave_the_store(qwick: Qwick, hubs: dict, kind: str) -> None:
    hubs[kind].publish(NAME, {"../" * 6 + "escaped.gguf": GGUF})
    assert "not a plain path" in qwick.error("pull", NAME, "--hub", kind, status=4)
    assert not list(qwick.folder.rglob("escaped*"))


@on_every_hub
def test_revisions_are_kept_apart(qwick: Qwick, hubs: dict, kind: str) -> None:
    older = FILES | {"generation_config.json": b"{}"}
    hubs[kind].tags["release/1"] = hubs[kind].publish(NAME, older)
    hubs[kind].publish(NAME, FILES)
    assert files_in(pull(qwick, NAME, "--hub", kind, "--revision", "release/1")) == older
    assert files_in(pull(qwick, NAME, "--hub", kind)) == FILES
    assert "not found" in qwick.error("pull", NAME, "--hub", kind, "--revision", "v9", status=3)
    assert listed(qwick) == [(NAME, kind, None), (NAME, kind, "release/1")]
    qwick("rm", NAME, "--revision", "main")
    qwick("run", NAME, *ONE_TOKEN, "--revision", "release/1", env={"HF_HUB_OFFLINE": "1"})


def test_falls_back_to_modelscope_and_says_so(qwick: Qwick, hubs: dict, serve) -> None:
    hubs["huggingface"].refusals[NAME] = (503, "Back soon")
    assert "Back soon" in qwick.error("pull", NAME, "--hub", "huggingface", status=9)
    assert hubs["modelscope"].requests == []

    log = qwick("pull", NAME, env={"HF_TOKEN": "first"}).stderr
    assert "trying ModelScope" in log and "Back soon" in log
    assert {request.authorization for request in hubs["modelscope"].requests} == {None}
    assert listed(qwick) == [(NAME, "modelscope", None)]
    for mock in hubs.values():
        mock.requests.clear()
    serve(NAME).stop()
    assert [mock.requests for mock in hubs.values()] == [[], [], []]


def test_a_silent_hugging_face_gets_one_try_of_five_seconds(qwick: Qwick, hubs: dict) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "HF_HUB_DOWNLOAD_TIMEOUT": "600"}
        log = qwick("pull", NAME, env=env).stderr
    assert log.count("nothing arrived for 5 s") == 1 and "trying ModelScope" in log


def test_a_name_that_hugging_face_lacks_is_not_sought_elsewhere(qwick: Qwick, hubs: dict) -> None:
    del hubs["huggingface"].heads[NAME]
    qwick.error("pull", NAME, status=3)
    assert hubs["modelscope"].requests == []


def test_vllms_switch_picks_modelscope(qwick: Qwick, hubs: dict) -> None:
    qwick("run", NAME, *ONE_TOKEN, env={"VLLM_USE_MODELSCOPE": "True"})
    assert hubs["huggingface"].requests == [] and listed(qwick) == [(NAME, "modelscope", None)]


def test_pulls_at_once_share_the_download_even_under_two_names(qwick: Qwick, hub: MockHub) -> None:
    hub.publish(NAME, {"t-Q4_K_M.gguf": GGUF})
    processes = [qwick.start("pull", name) for name in [NAME, NAME + ":Q4_K_M"] * 2]
    assert [process.wait(PATIENCE) for process in processes] == [0] * 4
    assert hub.weight_bytes_sent == len(GGUF)


def test_a_second_pull_brings_only_what_changed(qwick: Qwick, hubs: dict, hub: MockHub) -> None:
    hub.publish(NAME, FILES | {"generation_config.json": b"{}"})
    pull(qwick, NAME)
    newer = FILES | {"config.json": FILES["config.json"] + b" "}
    hub.publish(NAME, newer)
    hub.requests.clear()
    assert files_in(pull(qwick, NAME)) == newer
    assert hub.downloads() == ["config.json"]


def test_a_second_pull_updates_the_copy_that_runs(qwick: Qwick, hubs: dict) -> None:
    folder = pull(qwick, NAME, "--hub", "modelscope")
    assert pull(qwick, NAME) == folder and hubs["huggingface"].requests == []


def test_a_second_pull_removes_what_the_model_no_longer_has(qwick: Qwick, hub: MockHub) -> None:
    for file in ("old-Q8_0.gguf", "new-Q8_0.gguf"):
        hub.publish(NAME, {file: GGUF})
        assert list(files_in(pull(qwick, NAME).parent)) == [file]


def test_a_gguf_runs_offline_under_the_name_of_its_type(qwick: Qwick, hub: MockHub) -> None:
    hub.publish(NAME, {"t-Q4_K_M.gguf": GGUF})
    pull(qwick, NAME)
    qwick("run", NAME + ":Q4_K_M", *ONE_TOKEN, env={"HF_HUB_OFFLINE": "1"})
    qwick.error("run", NAME + ":Q8_0", *ONE_TOKEN, env={"HF_HUB_OFFLINE": "1"}, status=9)


def test_a_local_folder_gets_the_files_and_loses_none(qwick: Qwick, hubs: dict) -> None:
    folder = qwick.folder / "mine"
    assert pull(qwick, NAME, "--local-dir", "mine") == folder
    assert files_in(folder) == FILES and not qwick.store.exists()
    qwick("run", folder, *ONE_TOKEN)
    (folder / "config.json").write_text("edited")
    assert "move it away" in qwick.error("pull", NAME, "--local-dir", folder, status=2)
    assert (folder / "config.json").read_text() == "edited"


def test_another_store_can_be_named(qwick: Qwick, hubs: dict) -> None:
    pull(qwick, NAME, "--cache-dir", "other")
    qwick("run", NAME, *ONE_TOKEN, "--download-dir", "other", env={"HF_HUB_OFFLINE": "1"})
    assert listed(qwick, "--cache-dir", "other") == [(NAME, "huggingface", None)]
    assert listed(qwick) == [] and not qwick.store.exists()


def test_rm_takes_a_download_with_its_conversions_and_leaves_the_rest(qwick: Qwick, hubs: dict, hub: MockHub) -> None:
    own = shutil.copytree(CHECKPOINTS / "llama", qwick.folder / "own")
    hub.publish("maker/gguf", {"t-Q4_K_M.gguf": GGUF, "big/t-Q8_0.gguf": GGUF})
    for model in (NAME, "maker/gguf:Q4_K_M", "maker/gguf", "maker/gguf:Q8_0", own):
        qwick("run", model, *ONE_TOKEN)
    models = json.loads(qwick("list", "--json").stdout)
    assert [m["name"] for m in models] == ["maker/gguf", "maker/gguf:q4_k_m", "maker/gguf:q8_0", NAME, "own-q4"]
    assert [m["downloaded_bytes"] for m in models[2:]] == [len(GGUF), sum(map(len, FILES.values())), 0]
    assert all(model["converted_bytes"] > 0 for model in models)
    assert "local files" in qwick("list").stdout

    assert "maker/gguf:q8_0" in qwick.error("rm", "maker/gguf:F16", status=3)
    qwick("rm", "maker/gguf", NAME, own)
    assert [name for name, _, _ in listed(qwick)] == ["maker/gguf:q4_k_m", "maker/gguf:q8_0"]
    kept = qwick.conversions()
    qwick("run", "maker/gguf:Q4_K_M", *ONE_TOKEN, env={"HF_HUB_OFFLINE": "1"})
    assert len(kept) == 2 and qwick.conversions() == kept
    qwick("rm", "maker/gguf:Q4_K_M", "maker/gguf:q8_0")
    assert sorted(path.name for path in qwick.store.rglob("*")) == ["converted", "huggingface", "models"]
    assert files_in(own) == files_in(CHECKPOINTS / "llama")


def test_an_unfinished_download_is_listed_and_can_be_removed(qwick: Qwick, hubs: dict, hub: MockHub) -> None:
    hub.faults = [Fault(drop_at=0.5), Fault(status=403)]
    qwick.error("pull", NAME, status=10)
    assert "unfinished" in qwick("list").stdout
    qwick("rm", NAME)
    assert not [path for path in qwick.store.rglob("*") if path.is_file()]


def test_removing_an_unfinished_variant_keeps_the_finished_one(qwick: Qwick, hub: MockHub) -> None:
    hub.publish(NAME, {"t-Q4_K_M.gguf": GGUF, "t-Q8_0.gguf": GGUF})
    folder = pull(qwick, NAME).parent
    hub.faults = [Fault(drop_at=0.5), Fault(status=403)]
    qwick.error("pull", NAME + ":Q8_0", status=10)
    qwick("rm", NAME + ":Q8_0")
    assert list(files_in(folder)) == ["t-Q4_K_M.gguf"] and listed(qwick) == [(NAME, "huggingface", None)]
