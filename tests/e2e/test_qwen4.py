"""Qwen4's n-gram table in all its forms, and the cache and the template with a model of that architecture."""

import json
import shutil

import gguf
import numpy as np
import pytest
from built import IN_WINE
from gguf_files import floats_of, write_gguf, writer_like
from logits import qwick_logits, relative_errors
from mock_hub import read_folder
from model_folders import copy_of, edit_json, edit_tensors, overwrite
from program import CHECKPOINTS
from server_process import CHAT, assistant, user
from test_scaled_bytes import BLOCK, random_bytes, twins

SHARDED, WIDE_ROWS = CHECKPOINTS / "qwen4_exp", CHECKPOINTS / "qwen4_moe"
BACKBONE, TABLE_FILE = CHECKPOINTS / "qwen4_moe.gguf", CHECKPOINTS / "ple-qwen4_moe.gguf"
TABLE = "per_layer_token_embd.weight"
BAD_MODEL = 4
TOKENS = list(range(20, 60))


def reply(qwick, model, *options):
    return qwick.answers(model, "Hello there", "--max-tokens", 12, "--ignore-eos", *options)[0]["token_ids"]


def write_table(path, values, kind=None, **others):
    writer = gguf.GGUFWriter(path, "qwen4exp")
    writer.add_tensor(TABLE, values, raw_dtype=kind)
    write_gguf(writer, others)


def backbone_in(folder, name="M-Q4_0.gguf"):
    folder.mkdir(exist_ok=True)
    return shutil.copy(BACKBONE, folder / name)


def test_the_store_reads_the_table_where_it_lies(qwick):
    model = copy_of(SHARDED, qwick.folder, "café" if IN_WINE else "caf\udce9")  # on Linux, a name that is not UTF-8
    shards = []
    edit_tensors(
        model, lambda tensors: shards.extend(data for name, (_, _, data) in tensors.items() if "shard" in name)
    )
    with qwick.start("run", model, "Hi", "--max-tokens", 1) as run:  # What it prints is not UTF-8 either.
        run.communicate()
    assert run.returncode == 0
    assert [path for path in qwick.store.rglob("*") if path.is_file() and shards[0][:32] in path.read_bytes()] == []


@pytest.mark.parametrize("calibrates", [False, True])
def test_a_converted_folder_has_its_own_table(qwick, calibrates):
    model = copy_of(SHARDED, qwick.folder)
    if calibrates:  # The folder then gets a copy of the store's conversion.
        qwick("convert", model, "--calibrate")
    expected = reply(qwick, model)
    qwick("convert", model, "-o", "out")
    shutil.rmtree(model)
    moved = shutil.move(qwick.folder / "out", qwick.folder / "moved")
    assert sorted(read_folder(moved)) == ["model.ngrams", "model.qwick"]
    assert str(qwick.folder).encode() not in (moved / "model.qwick").read_bytes()
    assert reply(qwick, moved) == expected


@pytest.mark.parametrize(
    "harm, finding",
    [
        (lambda path: path.unlink(), "model.ngrams is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "model.ngrams is cut short"),
        (lambda path: overwrite(path, 9001, b"x"), "model.ngrams is not the one that the model was converted with"),
    ],
    ids=["missing", "short", "changed"],
)
def test_a_harmed_table_is_named(qwick, harm, finding):
    qwick("convert", SHARDED, "-o", "out")
    reply(qwick, "out")
    harm(qwick.folder / "out/model.ngrams")
    assert finding in qwick.error("run", "out", "Hi", status=BAD_MODEL)


def test_a_table_that_changes_under_a_server_fails_its_requests(qwick, serve):
    qwick("convert", SHARDED, "-o", "out")
    server = serve(qwick.folder / "out")
    server.chat("Hi", max_tokens=1)
    overwrite(qwick.folder / "out/model.ngrams", 0, b"xx")
    assert server.request(CHAT, {"messages": [user("Hi")], "max_tokens": 1}).status >= 500
    server.await_log("model.ngrams was written to while it was in use")
    assert server.request("/health").status == 503


def test_a_changed_source_table_is_not_hidden_by_the_store(qwick):
    model = backbone_in(qwick.folder / "models")
    values = floats_of(TABLE_FILE)[TABLE]
    write_table(model.with_name("ple-M-F32.gguf"), values)
    assert reply(qwick, model) == reply(qwick, BACKBONE)
    write_table(model.with_name("ple-M-F32.gguf"), -values)
    assert reply(qwick, model) != reply(qwick, BACKBONE)
    write_table(model.with_name("ple-M-F32.gguf"), values[:150])
    assert "has 150 rows, and head 1 reads 103" in qwick.error("run", model, "Hi", status=BAD_MODEL)
    model.with_name("ple-M-F32.gguf").unlink()
    assert "lacks its n-gram table; put" in qwick.error("run", model, "Hi", status=BAD_MODEL)


@pytest.mark.parametrize("shard", [0, 7, 11])
def test_a_lost_shard_is_an_error(qwick, shard):
    model = copy_of(SHARDED, qwick.folder)
    edit_tensors(model, lambda tensors: [tensors.pop(n) for n in list(tensors) if n.endswith(f"shard_{shard}.weight")])
    assert f"ngram_embedding.shard_{shard}.weight" in qwick.error("run", model, "Hi", status=BAD_MODEL)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q5_1", "IQ4_NL", "F8_E4M3"])
def test_a_quantised_table_gives_what_its_values_do(build_dir, tmp_path, kind):
    values, rng = floats_of(TABLE_FILE)[TABLE], np.random.default_rng(0)
    models = [backbone_in(tmp_path / name) for name in ("packed", "floats")]
    tables = [model.with_name("ple-M-X.gguf") for model in models]
    if kind == "F8_E4M3":
        data, values = random_bytes(kind, values.shape, rng)
        scale = {"per_layer_token_embd.scale": np.float32([0.25])}
        write_table(tables[0], np.frombuffer(data, np.int8).reshape(values.shape), **scale)
        header = tables[0].read_bytes()  # The package lacks this type, so its number replaces that of I8.
        overwrite(tables[0], header.index(TABLE.encode()) + len(TABLE) + 20, (43).to_bytes(4, "little"))
        values = values * 0.25
    else:
        kind = gguf.GGMLQuantizationType[kind]
        blocks = gguf.quantize(values, gguf.GGMLQuantizationType.Q4_0 if kind.name == "IQ4_NL" else kind)
        write_table(tables[0], blocks, kind)
        values = gguf.dequantize(blocks, kind)
    write_table(tables[1], np.float32(values))
    packed, floats = (qwick_logits(build_dir, model, "bf16", TOKENS) for model in models)
    assert np.array_equal(packed, floats)


def test_an_fp8_checkpoint_has_one_scale_for_all_shards(build_dir, tmp_path):
    def scales_name(name):
        is_scaled = name.endswith(("experts.gate_up_proj", "experts.down_proj", "index_qk_proj.weight"))
        return (is_scaled or ("input_mix_weight" in name and "mtp" not in name)) and name + "_scale_inv"

    def replace_table(tensors, in_bytes):
        rng = np.random.default_rng(1)
        for name in sorted(name for name in tensors if ".shard_" in name):
            shape = tensors[name][1]
            data, values = random_bytes("F8_E4M3", shape, rng)
            tensors[name] = ("F8_E4M3", shape, data) if in_bytes else ("F32", shape, np.float32(values / 64).tobytes())
            if in_bytes:
                tensors[name.split("shard_")[0] + "weight_scale"] = ("F32", [], np.float32(1 / 64).tobytes())

    models = twins(tmp_path, SHARDED.name, "F8_E4M3", scales_name, BLOCK)
    edit_tensors(models[0], lambda tensors: replace_table(tensors, True))
    edit_tensors(models[1], lambda tensors: replace_table(tensors, False))
    scaled, floats = (qwick_logits(build_dir, model, "bf16", TOKENS) for model in models)
    assert 0 < np.median(relative_errors(scaled, floats)) < 16 * 0.005  # Weights are rounded to eight bits.


def test_a_split_gguf_with_a_separate_head_is_the_whole_one(qwick):
    whole = CHECKPOINTS / "qwen4_exp.gguf"
    tensors = floats_of(whole)
    head = {name: tensors.pop(name) for name in list(tensors) if name.startswith("blk.3.")}
    write_gguf(writer_like(whole, qwick.folder / "mtp-M-F32.gguf"), head)
    for number, part in enumerate([tensors, {TABLE: tensors.pop(TABLE)}]):
        writer = writer_like(whole, qwick.folder / f"M-F32-{number + 1:05}-of-00002.gguf")
        writer.add_uint16("split.no", number)
        writer.add_uint16("split.count", 2)
        write_gguf(writer, part)
    options = ["Hello", "--max-tokens", 20, "--ignore-eos", "--backend", "reference", "--speculate", 2]
    split, expected = (qwick.answers(model, *options)[0] for model in ("M-F32-00001-of-00002.gguf", whole))
    assert split["token_ids"] == expected["token_ids"]
    assert split["drafts"] == expected["drafts"] and split["drafts"]["made"] > 20


def test_a_hub_gives_the_table_with_a_model_that_lacks_it(qwick, hub):
    files = {"no-ple-M-Q4_0.gguf": BACKBONE.read_bytes(), "ple-M-BF16.gguf": TABLE_FILE.read_bytes()}
    hub.publish("team/M-GGUF", files)
    assert reply(qwick, "team/M-GGUF") == reply(qwick, BACKBONE)
    hub.publish("team/M", read_folder(SHARDED))
    assert reply(qwick, "team/M") == reply(qwick, SHARDED)


def test_the_shapes_of_flash_next_run(qwick):
    """Its experts are 640 wide, which is no multiple of 256, and it has twelve queries for each key."""
    config = json.loads((CHECKPOINTS.parent / "configs/Qwen3.8-Flash-Next.json").read_text())["text_config"]
    layers = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"], "ple_layer_ids": [1]}
    edit_json(
        qwick.folder / "config.json", **config | layers | {"vocab_size": 512, "eos_token_id": 0, "num_experts": 10}
    )
    assert qwick("bench", "-m", "config.json", "-p", 24, "-n", 2, "--n-repeat", 1).stdout.count("| cpu") == 2


def test_the_cache_serves_a_follow_up_and_outlives_the_server(serve, tmp_path):
    options = [SHARDED, "--temperature", 0, "--cache-dir", tmp_path / "cache"]
    fields = {"max_tokens": 9, "ignore_eos": True, "logprobs": True}
    question = [user("Tell me of figs, and of the people who grow them.")]
    follow_up = [*question, assistant("Figs are sweet."), user("And plums?")]
    cold = serve(SHARDED, "--temperature", 0).chat(follow_up, **fields)
    first = serve(*options)
    asked = first.chat(question, **fields)
    first.stop()
    warm = serve(*options).chat(follow_up, **fields)
    assert cold.cached == 0 and warm.cached > asked.usage.prompt_tokens - 16
    assert warm.logprobs == cold.logprobs


def test_the_effort_levels_are_the_templates_own(serve, tmp_path):
    model = copy_of(WIDE_ROWS, tmp_path)
    (model / "chat_template.jinja").write_text(
        "{% set lengths = {'low': 1, 'medium': 2, 'high': 3, 'max': 4} %}"
        "{% set level = reasoning_effort | default('max') %}"
        "{% if level not in lengths %}{{ raise_exception('unknown') }}{% endif %}"
        "{{ '#' * lengths[level] }}{{ messages[-1].content }}<|im_start|>assistant\n<think>\n"
    )
    server = serve(model)
    lengths = [
        server.chat("Hi", max_tokens=1, reasoning_effort=level).usage.prompt_tokens
        for level in ("minimal", "low", "medium", "high", "max")
    ]
    assert [length - lengths[0] for length in lengths] == [0, 0, 1, 2, 3]
