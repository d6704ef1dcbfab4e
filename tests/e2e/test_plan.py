"""`qwick plan`, and the refusal of a model that cannot fit before its weights are downloaded or converted."""

import json
import shutil

import pytest
from mock_hub import Fault, read_folder
from model_folders import TINY
from program import CHECKPOINTS, REPOSITORY

NAME = "maker/tiny"
CONFIGS = REPOSITORY / "tests/data/configs"
OUT_OF_MEMORY = 7


def plan(qwick, *arguments):
    return json.loads(qwick("plan", "--json", *arguments).stdout)


def stored_files(qwick):
    return [path for path in qwick.store.rglob("*") if path.is_file()]


@pytest.mark.parametrize("memory", ["110M", "400M"])
def test_the_plan_is_what_serve_then_does(qwick, serve, memory):
    options = ["--memory", memory, "--max-connections", 8, "--max-queue", 4]
    planned = plan(qwick, TINY, *options)
    assert stored_files(qwick) == []
    [device] = planned["devices"]
    assert device["total_bytes"] == device["weight_bytes"] + device["cache_bytes"] + device["scratch_bytes"]
    assert device["total_bytes"] <= device["budget_bytes"]
    server = serve(TINY, *options)
    drafts = ", MTP drafts" if planned["drafts_with_mtp"] else ""
    assert server.await_log("context of.*")[0] == f"context of {planned['context']} tokens{drafts}"


@pytest.mark.parametrize("model", [TINY, CHECKPOINTS / "qwen3_5_moe", CHECKPOINTS / "qwen3.gguf"], ids=lambda m: m.name)
def test_a_source_and_its_conversion_have_one_plan(qwick, tmp_path, model):
    qwick("convert", model, "-o", tmp_path / "converted")
    source, converted = (plan(qwick, each, "--memory", "1G") for each in (model, tmp_path / "converted"))
    assert source | {"model": ""} == converted | {"model": ""}


def test_a_bare_config_is_enough(qwick):
    config = CONFIGS / "Qwen3.5-2B.json"
    small, large = (plan(qwick, config, "--memory", memory) for memory in ("1700M", "8G"))
    assert small["is_estimate"] and small["context"] < large["context"] == 262144
    assert large["drafts_with_mtp"] and large["max_pixels"] > 0 and large["devices"][0]["layers"] == 24
    assert "262144 tokens" in qwick("plan", config, "--memory", "8G").stdout
    assert "q6 weights take" in qwick.error("plan", config, "--memory", "2G", "--quant", "bf16", status=OUT_OF_MEMORY)


def test_a_checkpoint_on_a_hub_is_planned_from_its_config_alone(qwick, hub):
    hub.publish(NAME, read_folder(TINY))
    before = plan(qwick, NAME, "--memory", "1G")
    assert hub.downloads() == ["config.json"] and stored_files(qwick) == []
    qwick("pull", NAME)
    after = json.loads(qwick("plan", "--json", NAME, "--memory", "1G", env={"HF_HUB_OFFLINE": "1"}).stdout)
    assert before == after | {"is_estimate": True} and not after["is_estimate"]


def test_a_gguf_on_a_hub_is_planned_from_its_header(qwick, hub):
    gguf, padding = CHECKPOINTS / "qwen3.gguf", 80 << 20
    hub.publish(NAME, {"tiny-Q8_0.gguf": gguf.read_bytes() + bytes(padding)})
    hub.faults = [Fault(stall_at=0.5)]  # The second half never comes.
    assert plan(qwick, NAME, "--memory", "1G") == plan(qwick, gguf, "--memory", "1G") | {"model": NAME}
    assert stored_files(qwick) == []


@pytest.mark.parametrize("command", [["run", NAME, "Hi"], ["serve", NAME, "--port", 0], ["verify", NAME]], ids=str)
def test_a_checkpoint_that_cannot_fit_is_refused_before_its_weights_are_fetched(qwick, hub, command):
    hub.publish(NAME, read_folder(TINY))
    assert "not enough memory" in qwick.error(*command, "--memory", "32M", status=OUT_OF_MEMORY)
    assert hub.weight_bytes_sent == 0
    qwick("pull", NAME)
    assert hub.weight_bytes_sent > 0


def test_a_gguf_that_cannot_fit_is_refused_before_it_is_fetched(qwick, hub):
    hub.publish(NAME, {"large-Q4_0.gguf": bytes(40 << 20)})
    assert "the weights alone take about 40.0 MiB" in qwick.error("run", NAME, "Hi", "--memory", "32M", status=7)
    assert hub.weight_bytes_sent == 0


def test_a_quantised_checkpoint_is_judged_by_its_decoder_and_not_by_its_files(qwick, hub):
    config = json.loads((CONFIGS / "Qwen3-VL-2B-Instruct.json").read_text())
    config["quantization_config"] = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm"}
    hub.publish(NAME, read_folder(TINY) | {"config.json": json.dumps(config).encode()})
    assert "not enough memory" in qwick.error("run", NAME, "Hi", "--memory", "700M", status=OUT_OF_MEMORY)
    assert hub.weight_bytes_sent == 0
    qwick.error("run", NAME, "Hi", "--memory", "1400M", status=4)  # These weights are not that config's.
    assert hub.weight_bytes_sent > 0


def test_a_model_that_cannot_fit_is_not_converted(qwick, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    qwick.error("run", model, "Hi", "--memory", "32M", status=OUT_OF_MEMORY)
    assert qwick.conversions() == {}
