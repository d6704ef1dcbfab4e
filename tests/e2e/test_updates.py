"""An update never costs the model that works, and what can be mended is."""

import json
import signal

import pytest
from mock_hub import Fault, MockHub, read_folder
from model_folders import (
    COPIED,
    COPY,
    EMBEDDINGS,
    SWAPPED,
    TINY,
    copy_of,
    edit_json,
    edit_tensors,
    overwrite,
    with_stored_head,
)
from program import CHECKPOINTS
from server_process import eventually
from test_downloads import put_in_cache

NAME = "maker/tiny"
OFFLINE = {"HF_HUB_OFFLINE": "1"}


def reply(qwick, name=NAME, env=OFFLINE):
    return qwick.answers(name, COPY, env=env)[0]["text"]


def stored_files(qwick):
    folder = qwick.store / "models/huggingface" / NAME / "main"
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


@pytest.fixture
def newer(qwick, hub, tmp_path):
    """The files of the next version. The store has the first."""
    hub.publish(NAME, read_folder(TINY))
    qwick("pull", NAME)
    return read_folder(with_stored_head(tmp_path, "newer", swapped=True))


def test_the_old_model_runs_while_an_update_is_under_way_and_after_it_is_killed(qwick, hub, newer):
    before = stored_files(qwick)
    hub.publish(NAME, newer)
    hub.faults = [Fault(stall_at=0.5)]
    update = qwick.start("pull", NAME)
    eventually(lambda: any(path.stat().st_size for path in qwick.store.rglob("*.safetensors.partial")))
    assert reply(qwick) == COPIED
    update.send_signal(signal.SIGKILL)
    update.wait()
    assert reply(qwick) == COPIED
    assert [model["name"] for model in json.loads(qwick("list", "--json").stdout)] == [NAME]

    hub.weight_bytes_sent = 0
    qwick("pull", NAME)
    assert 0 < hub.weight_bytes_sent < max(map(len, newer.values()))
    assert reply(qwick) == SWAPPED
    assert stored_files(qwick) == before
    assert len(qwick.conversions()) == 1


def test_an_update_that_is_refused_leaves_the_old_model_and_rm_clears_it_away(qwick, hub, newer):
    hub.publish(NAME, newer)
    hub.faults = [Fault(status=403)]
    qwick.error("pull", NAME, status=10)
    assert reply(qwick) == COPIED
    qwick("rm", NAME)
    assert not [path for path in qwick.store.rglob("*") if not path.is_dir()]


def without_a_tensor(tensors):
    del tensors["model.language_model.norm.weight"]


def without_a_part_of_the_tower(tensors):
    del tensors["model.visual.merger.norm.weight"]


def with_no_numbers(tensors):
    dtype, shape, values = tensors[EMBEDDINGS]
    tensors[EMBEDDINGS] = (dtype, shape, values[:-64] + b"\xff" * 64)


@pytest.mark.parametrize(
    "fault", ["config", "template", "no template", without_a_tensor, without_a_part_of_the_tower, with_no_numbers]
)
def test_a_new_version_that_cannot_run_does_not_replace_the_old(qwick, hub, newer, tmp_path, fault):
    if fault == "config":
        files = newer | {"config.json": newer["config.json"].replace(b'"qwen3_5', b'"qwen9')}
    elif fault == "template":
        files = newer | {"chat_template.jinja": b"{% include 'other' %}"}
    elif fault == "no template":
        settings = json.loads(newer["tokenizer_config.json"]) | {"chat_template": None}
        files = newer | {"tokenizer_config.json": json.dumps(settings).encode()}
        del files["chat_template.jinja"]
    else:
        edit_tensors(broken := copy_of(TINY, tmp_path), fault)
        files = read_folder(broken)
    hub.publish(NAME, files)
    update = qwick.start("pull", NAME)
    assert b"the one that you have is kept" in update.communicate()[1]
    assert update.returncode in (4, 5)
    assert reply(qwick) == COPIED


def test_an_update_of_a_shared_tower_leaves_the_other_quantisations_whole(qwick, hub):
    gguf, tower = ((CHECKPOINTS / name).read_bytes() for name in ("qwen3_5.gguf", "mmproj-qwen3_5-BF16.gguf"))
    files = {"m-Q8_0.gguf": gguf, "m-Q4_0.gguf": gguf, "mmproj-BF16.gguf": tower}
    hub.publish(NAME, files)
    for variant in ("Q8_0", "Q4_0"):
        qwick("pull", f"{NAME}:{variant}")
    hub.publish(NAME, files | {"mmproj-BF16.gguf": tower + bytes(64)})
    qwick("pull", f"{NAME}:Q8_0")
    qwick("run", f"{NAME}:Q4_0", "Hi", "--max-tokens", 1, env=OFFLINE)


def test_a_damaged_conversion_is_made_again_with_no_network(qwick, newer):
    assert reply(qwick) == COPIED
    [converted] = qwick.conversions()
    whole = converted.read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", whole[:-70000] + bytes(65536) + whole[-4464:]):
        converted.write_bytes(damaged)
        result = qwick("run", NAME, COPY, "--temperature", 0, env=OFFLINE)
        assert result.stdout == COPIED + "\n" and "converting the model again" in result.stderr
        assert converted.read_bytes() == whole


def zero_some_weights(folder):
    [weights] = folder.rglob("*.safetensors")
    overwrite(weights, weights.stat().st_size // 2, bytes(65536))
    return weights


def test_a_damaged_download_gives_no_reply_and_is_fetched_again(qwick, hub, newer):
    weights = zero_some_weights(qwick.store)
    assert f"{weights} is damaged" in qwick.error("run", NAME, COPY, status=4, env=OFFLINE)
    assert "differs from the file that was downloaded" in qwick.error("run", weights.parent, COPY, status=4)
    hub.requests.clear()
    assert reply(qwick, env={}) == COPIED
    assert hub.downloads() == [weights.name]


def test_a_sound_conversion_outlives_its_damaged_download(qwick, newer):
    assert reply(qwick) == COPIED
    zero_some_weights(qwick.store)
    result = qwick("run", NAME, COPY, "--temperature", 0, env=OFFLINE)
    assert result.stdout == COPIED + "\n" and "as it was converted before" in result.stderr
    assert "is damaged" in qwick.error("verify", NAME, status=4, env=OFFLINE)


def test_in_a_folder_that_was_pulled_settings_may_be_edited_and_damaged_weights_are_refused(qwick, newer):
    qwick("pull", NAME, "--local-dir", folder := qwick.folder / "mine")
    edit_json(folder / "config.json", note="mine")
    assert reply(qwick, folder) == COPIED
    zero_some_weights(folder)
    assert "differs from the file that was downloaded" in qwick.error("run", folder, COPY, status=4)


def test_damage_in_the_hugging_face_cache_gives_no_reply(qwick, hub):
    hub.publish(NAME, files := read_folder(TINY))
    put_in_cache(qwick, "a" * 40, files)
    assert reply(qwick) == COPIED
    snapshot = zero_some_weights(qwick.hf_cache).parent
    assert "is damaged" in qwick.error("run", snapshot, COPY, status=4)
    assert reply(qwick, env={}) == COPIED


def test_modelscopes_partial_answer_with_status_200_resumes(qwick):
    with MockHub("modelscope") as scope:
        scope.publish(NAME, files := read_folder(TINY))
        scope.faults = [Fault(drop_at=0.6), Fault(range_status=200)]
        qwick("pull", NAME, "--hub", "modelscope", env={"MODELSCOPE_DOMAIN": scope.url})
        assert scope.weight_bytes_sent == max(map(len, files.values()))
    assert reply(qwick) == COPIED


def test_a_rate_limit_is_waited_out_and_named(qwick, hub):
    hub.publish(NAME, read_folder(TINY))
    hub.rate_limits = ['"pages";r=5;t=200, "api";r=0;t=2']
    notices = qwick("pull", NAME).stderr
    assert "limits the rate of requests (HTTP 429" in notices and "trying again in 2 s" in notices
    hub.rate_limits = ['"api";r=0;t=3600']
    result = qwick("pull", "maker/other", status=9)
    assert "limits the rate" in result.stderr and "cannot be reached" not in result.stderr


def test_the_token_of_hf_auth_login_is_used(qwick, hub):
    hub.publish(NAME, read_folder(TINY))
    qwick.hf_cache.parent.mkdir()
    (qwick.hf_cache.parent / "token").write_text("hf_saved\n")
    (qwick.folder / "elsewhere").write_text("hf_elsewhere")
    for env, sent in [
        ({}, "Bearer hf_saved"),
        ({"HF_TOKEN": "hf_given"}, "Bearer hf_given"),
        ({"HF_TOKEN_PATH": str(qwick.folder / "elsewhere")}, "Bearer hf_elsewhere"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ]:
        hub.requests.clear()
        qwick("pull", NAME, env=env)
        assert {request.authorization for request in hub.requests} == {sent}
    with MockHub("modelscope") as scope:
        scope.publish(NAME, read_folder(TINY))
        qwick("pull", NAME, "--hub", "modelscope", env={"MODELSCOPE_DOMAIN": scope.url})
        assert {request.authorization for request in scope.requests} == {None}
