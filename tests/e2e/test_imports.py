"""Quantised checkpoints, other engines' exports, and `qwick convert`."""

import fcntl
import json
import os
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
from mock_hub import MockHub, read_folder
from program import CHECKPOINTS, PATIENCE, REPOSITORY, Qwick, not_in_wine
from safetensors.numpy import load_file

EXPORTS = REPOSITORY / "tests/data/exports"
TRAINED = REPOSITORY / "tests/data/tiny-qwen3.5"
GROUP = 32
STORED_AS = {"float32": "F32", "float16": "F16", "int32": "I32", "uint8": "F8_E4M3", "int8": "I8", "int64": "I64"}


def pack_words(codes: np.ndarray, bits: int, order: list[int] | None = None) -> np.ndarray:
    """Along the last axis, with the code at order[p] in place p of a word."""
    words = codes.reshape(len(codes), -1, 32 // bits)[..., order or slice(None)].astype(np.uint32)
    return (words << np.arange(0, 32, bits, dtype=np.uint32)).sum(-1, dtype=np.uint32).view(np.int32)


def fp8_parts(shape: tuple[int, int], rng: np.random.Generator) -> tuple[dict, np.ndarray]:
    sign, exponent, fraction = rng.integers(0, 2, shape), rng.integers(0, 15, shape), rng.integers(0, 8, shape)
    values = (-1.0) ** sign * np.where(exponent > 0, (1 + fraction / 8) * 2.0 ** (exponent - 7), fraction / 8 * 2.0**-6)
    scales = rng.uniform(0.001, 0.004, (-(-shape[0] // 48), -(-shape[1] // 64))).astype(np.float32)
    weights = values * np.kron(scales, np.ones((48, 64)))[: shape[0], : shape[1]]
    return {"weight": (sign << 7 | exponent << 3 | fraction).astype(np.uint8), "weight_scale_inv": scales}, weights


def integer_parts(shape: tuple[int, int], rng: np.random.Generator, config: dict) -> tuple[dict, np.ndarray]:
    bits, (outputs, inputs) = config["bits"], shape
    middle, groups = 1 << bits - 1, (inputs // GROUP, outputs)
    codes = rng.integers(0, 1 << bits, (inputs, outputs))
    zeros = np.full(groups, middle) if config.get("sym") else rng.integers(middle - 2, middle + 3, groups)
    scales = (rng.uniform(0.1, 0.3, groups) / middle).astype(np.float16)
    group_of = (rng.permutation(inputs) if config.get("desc_act") else np.arange(inputs)).astype(np.int32) // GROUP
    weights = (scales.astype(float)[group_of] * (codes - zeros[group_of])).T
    if config["quant_method"] == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        return {
            "qweight": pack_words(codes, 4, order),
            "qzeros": pack_words(zeros, 4, order),
            "scales": scales,
        }, weights
    stored_zeros = zeros if config.get("sym") else zeros - 1
    parts = {"qweight": pack_words(codes.T, bits).T, "qzeros": pack_words(stored_zeros, bits), "scales": scales}
    return parts | {"g_idx": group_of, "bias": np.zeros(outputs, np.float16)}, weights


def write_checkpoint(folder: Path, tensors: dict[str, np.ndarray], config: dict | None = None) -> Path:
    shutil.copytree(CHECKPOINTS / "qwen2", folder)
    header, data = {}, b""
    for name, values in tensors.items():
        extent = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": STORED_AS[values.dtype.name], "shape": values.shape, "data_offsets": extent}
        data += values.tobytes()
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    settings = json.loads((folder / "config.json").read_text()) | {"quantization_config": config}
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def quantised_tensors(config: dict) -> tuple[dict, dict]:
    """Random matrices in the config's spelling, and the same as floats."""
    rng = np.random.default_rng(0)
    floats = load_file(CHECKPOINTS / "qwen2/model.safetensors")
    quantised = dict(floats)
    for name in [name for name in floats if name.endswith("_proj.weight")]:
        shape = quantised.pop(name).shape
        parts, weights = fp8_parts(shape, rng) if config["quant_method"] == "fp8" else integer_parts(shape, rng, config)
        quantised = {name.removesuffix("weight") + part: values for part, values in parts.items()} | quantised
        floats[name] = weights.astype(np.float32)
    return quantised, floats


def divergence(qwick: Qwick, model: Path, reference: Path, *options: str) -> float:
    command = ["eval", model, "--reference", reference, "--text", "-", "--context", 64, "--json", *options]
    return json.loads(qwick(*command, input=(REPOSITORY / "LICENSE").read_text()[:600]).stdout)["kl"]


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": GROUP, "sym": True}


@pytest.mark.parametrize(
    "config, most_kl",
    [
        (GPTQ, 1e-8),
        (GPTQ | {"bits": 8}, 1e-8),
        (GPTQ | {"sym": False}, 1e-4),  # offsets are rounded to f16
        (GPTQ | {"sym": False, "desc_act": True}, 1e-2),  # weights are rounded to eight bits
        ({"quant_method": "awq", "bits": 4, "group_size": GROUP, "version": "GEMM"}, 1e-4),
        ({"quant_method": "fp8", "weight_block_size": [48, 64]}, 1e-2),  # weights are rounded to eight bits
    ],
    ids=["gptq", "gptq-int8", "gptq-asymmetric", "gptq-reordered", "awq", "fp8"],
)
def test_a_quantised_checkpoint_keeps_its_values(qwick: Qwick, config: dict, most_kl: float) -> None:
    quantised, floats = quantised_tensors(config)
    model = write_checkpoint(qwick.folder / "quantised", quantised, config)
    kl = divergence(qwick, model, write_checkpoint(qwick.folder / "floats", floats), "--backend", "reference")
    assert kl < most_kl
    log = qwick("chat", model, "--quant", "q8").stderr
    assert f"{config['quant_method']} weights" in log and "does not apply" in log


def ascend_parts(scheme: str, shape: tuple[int, int], rng: np.random.Generator) -> tuple[dict, np.ndarray]:
    """The tensors that msmodelslim's AscendV1Saver writes."""
    codes = rng.integers(-127, 128, shape).astype(np.int8)
    scales = rng.uniform(0.001, 0.003, (shape[0], 1)).astype(np.float16).astype(np.float32)
    parts = {"weight_scale": scales, "weight_offset": 0 * scales}
    if scheme.startswith("static"):
        product = scales[:, 0] / 16
        parts = {
            "deq_scale": product.view(np.int32).astype(np.int64) if scheme == "static-f16" else product,
            "quant_bias": -3 * codes.sum(1, dtype=np.int32),
            "input_scale": np.float32([1 / 16]),
            "input_offset": np.float32([3]),
        }
    return parts | {"weight": codes}, codes * scales


@pytest.mark.parametrize("scheme", ["static-bf16", "static-f16", "dynamic"])
@not_in_wine("the Windows build has no Ascend back end")
def test_an_ascend_folder_keeps_its_values(qwick: Qwick, hub: MockHub, scheme: str) -> None:
    rng, floats = np.random.default_rng(0), load_file(CHECKPOINTS / "qwen2/model.safetensors")
    tensors, description = dict(floats), dict.fromkeys(floats, "FLOAT")
    for name in [name for name in floats if name.endswith("_proj.weight")]:
        parts, floats[name] = ascend_parts(scheme, floats[name].shape, rng)
        tensors |= {name.removesuffix("weight") + part: values for part, values in parts.items()}
        description[name] = "W8A8_DYNAMIC" if scheme == "dynamic" else "W8A8"
    for name in [name for name in floats if name.endswith("norm.weight")]:
        norm, zeros = name.removesuffix("weight"), np.zeros_like(floats[name])
        tensors |= {f"{norm}bias": zeros, f"{norm}module.weight": floats[name], f"{norm}module.bias": zeros}
    model = write_checkpoint(qwick.folder / "quantised", tensors)
    (model / "model.safetensors").rename(model / "quant_model_weights.safetensors")
    (model / "quant_model_description.json").write_text(json.dumps(description | {"version": "1.0.0"}))
    hub.publish("maker/w8a8", read_folder(model))
    assert json.loads(qwick("plan", "maker/w8a8", "--json").stdout)["weights"] == "w8a8"
    reference = write_checkpoint(qwick.folder / "floats", floats)
    assert divergence(qwick, Path("maker/w8a8"), reference, "--backend", "reference") < 1e-8
    qwick.env["ASCEND_HOME_PATH"] = str(qwick.binary.parent / "simulated-cann")
    assert divergence(qwick, Path("maker/w8a8"), reference, "--backend", "ascend") < 1e-3

    newer = description | {"model.layers.0.mlp.up_proj.weight": "W4A8_DYNAMIC"}
    (model / "quant_model_description.json").write_text(json.dumps(newer))
    assert "W4A8_DYNAMIC" in qwick.error("run", model, "Hi", status=5)


def test_a_quantised_checkpoint_that_would_run_wrongly_is_refused(qwick: Qwick) -> None:
    def error(name: str, config: dict, changes: dict, status: int) -> str:
        model = write_checkpoint(qwick.folder / name, quantised_tensors(GPTQ)[0] | changes, config)
        return qwick.error("run", model, "Hello", status=status)

    module = "model.layers.1.mlp.down_proj"
    assert "names a group" in error("misgrouped", GPTQ, {f"{module}.g_idx": np.arange(96, dtype=np.int32) % 4}, 4)
    assert f"{module}.bias has no place" in error("biased", GPTQ, {f"{module}.bias": np.ones(64, np.float16)}, 5)
    assert "norm.bias has no place" in error("shifted", GPTQ, {"model.norm.bias": np.ones(64, np.float16)}, 5)
    assert "scales has the shape" in error("regrouped", GPTQ | {"group_size": 64}, {}, 4)
    assert "value inf" in error("damaged", GPTQ, {f"{module}.scales": np.full((3, 64), np.inf, np.float16)}, 4)


@pytest.mark.parametrize("name", ["mnn-qwen3_5", "mnn-qwen3_5-older"])
def test_an_mnn_export_is_imported_once_and_answers_as_its_original(qwick: Qwick, name: str) -> None:
    question = ("Copy: owl cat yak bee.", "--no-think", "--temperature", 0)
    assert qwick("run", EXPORTS / name / "config.json", *question).stdout == "Here: owl cat yak bee.\n"
    imported = qwick.conversions()
    qwick("run", EXPORTS / name, *question)
    assert len(imported) == 1 and qwick.conversions() == imported


@pytest.mark.parametrize("name, folder", [("mnn-qwen2", ""), ("onnx-qwen2", "cpu/int4/")])
def test_an_export_runs_from_a_hub(qwick: Qwick, hub: MockHub, name: str, folder: str) -> None:
    hub.publish("maker/export", {folder + file: data for file, data in read_folder(EXPORTS / name).items()})
    [fetched], [local] = (qwick.answers(model, "Hi", "--max-tokens", 8) for model in ("maker/export", EXPORTS / name))
    assert fetched["token_ids"] == local["token_ids"]


@pytest.mark.parametrize("scale_type", ["fp32", "fp16"])
def test_untied_mnn_embeddings_may_lie_among_the_weights(qwick: Qwick, scale_type: str) -> None:
    original = EXPORTS / "mnn-qwen3-three-bits"
    folder = shutil.copytree(original, qwick.folder / "model")
    settings = json.loads((folder / "llm_config.json").read_text())
    table, split = (folder / "embeddings_int4.bin").read_bytes(), settings["tie_embeddings"]["alpha_offset"]
    scales = np.frombuffer(table[split:], np.float32).astype(scale_type.replace("fp", "float")).tobytes()
    (folder / "embeddings_int4.bin").unlink()
    with (folder / "llm.mnn.weight").open("ab") as weights:
        places = {"weight_offset": weights.tell(), "alpha_offset": weights.tell() + split, "alpha_size": len(scales)}
        weights.write(table[:split] + scales)
    settings["tie_embeddings"] |= places | {"alpha_dtype": scale_type}
    (folder / "llm_config.json").write_text(json.dumps(settings))
    assert divergence(qwick, folder, original, "--backend", "reference") < 1e-4


def test_no_other_model_runs_than_the_one_that_is_named(qwick: Qwick) -> None:
    mnn, onnx = (shutil.copytree(EXPORTS / name, qwick.folder / name) for name in ("mnn-qwen2", "onnx-qwen2"))
    (mnn / "same.json").write_text('{"thread_num": 1}')
    for model in (mnn / "llm.mnn", mnn / "same.json", onnx / "model.onnx"):
        qwick("run", model, "Hi", "--max-tokens", 1)
    for other in (mnn / "other.mnn", mnn / "other.json", onnx / "other.onnx"):
        other.write_text('{"llm_model": "other.mnn"}')
        assert "is not the model that" in qwick.error("run", other, "Hi", status=5)

    qwick("run", mnn, "Hi", "--max-tokens", 1)
    (mnn / "config.json").write_text('{"llm_weight": "gone.weight"}')
    assert "gone.weight" in qwick.error("run", mnn, "Hi", status=4)


def test_an_export_for_another_runtime_names_its_original(qwick: Qwick, hub: MockHub) -> None:
    files = {"config.json": (CHECKPOINTS / "qwen3/config.json").read_bytes(), "onnx/model.onnx": b"graph"}
    hub.publish("maker/Qwen3-0.6B-ONNX", files)
    qwick.env["ORT_DYLIB_PATH"] = "none.so"
    folder = qwick.folder / "Qwen3-0.6B-ONNX"
    (folder / "onnx").mkdir(parents=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    for model in ("maker/Qwen3-0.6B-ONNX", folder, folder / "onnx/model.onnx"):
        assert "Qwen/Qwen3-0.6B, instead" in qwick.error("run", model, "Hi", status=5)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one thread would be chosen anyway")
def test_an_mnn_folder_gives_the_default_threads(qwick: Qwick) -> None:
    config = shutil.copytree(EXPORTS / "mnn-qwen2", qwick.folder / "model") / "config.json"

    def banner(settings: dict, *options: object) -> str:
        config.write_text(json.dumps(settings))
        return qwick("chat", config, *options).stderr

    assert "1 thread (the number asked for" in banner({"backend_type": "cpu", "thread_num": 1})
    assert "2 threads (the number asked for" in banner({"backend_type": "cpu", "thread_num": 1}, "-t", 2)
    assert "asked for" not in banner({"backend_type": "opencl", "thread_num": 68})


def test_a_split_gguf_from_llama_cpps_writer_runs_from_a_hub(qwick: Qwick, hub: MockHub) -> None:
    whole, folder = gguf.GGUFReader(CHECKPOINTS / "qwen3.gguf"), qwick.folder / "parts"
    folder.mkdir()
    writer = gguf.GGUFWriter(folder / "t-BF16.gguf", "qwen3", split_max_tensors=10)
    for field in whole.fields.values():
        if not field.name.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(field.name, field.contents(), field.types[0], field.types[-1])
    for tensor in whole.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    hub.publish("maker/split", {f"BF16/{name}": data for name, data in read_folder(folder).items()})

    models = ("maker/split:BF16", CHECKPOINTS / "qwen3.gguf")
    [split], [joined] = (qwick.answers(model, "Hi", "--max-tokens", 8) for model in models)
    assert len(hub.downloads()) == 3 and split["token_ids"] == joined["token_ids"]


def test_a_converted_folder_needs_nothing_else(qwick: Qwick) -> None:
    source = shutil.copytree(TRAINED, qwick.folder / "source")
    result = qwick("convert", source, "-o", "out", "--quant", "q6")
    assert result.stdout == "out/model.qwick\n"
    assert os.listdir(qwick.folder / "out") == ["model.qwick"] and not qwick.store.exists()
    shutil.rmtree(source)

    [expected] = qwick.answers(TRAINED, "Hello", "--quant", "q6", "--max-tokens", 16)
    for model in ("out", "out/model.qwick"):
        assert qwick.answers(model, "Hello", "--max-tokens", 16)[0]["token_ids"] == expected["token_ids"]
    assert "q6 weights" in qwick("chat", "out").stderr
    assert "converted already" in qwick.error("convert", "out", "-o", "again", status=2)


def test_convert_takes_the_options_of_mnns_exporter(qwick: Qwick) -> None:
    options = "--dst_path theirs --quant_bit 8 --quant_block 128 --export mnn".split()
    log = qwick("convert", "--path", TRAINED, *options).stderr
    assert "qwick's own format" in log and "--quant-block does not apply" in log
    qwick("convert", TRAINED, "-o", "ours", "--quant", "q8", "-t", 1)
    assert read_folder(qwick.folder / "theirs") == read_folder(qwick.folder / "ours")
    assert "MODEL is required" in qwick.error("convert", "-o", "out", status=2)
    assert "--quant-bit" in qwick.error("convert", TRAINED, "-o", "out", "--quant_bit", 3, status=2)


def test_a_failed_conversion_keeps_the_earlier_file(qwick: Qwick) -> None:
    source = shutil.copytree(CHECKPOINTS / "qwen2", qwick.folder / "source")
    qwick("convert", source, "-o", "out")
    before = read_folder(qwick.folder / "out")
    weights = source / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + np.float32("nan").tobytes())
    qwick.error("convert", source, "-o", "out", status=4)
    assert read_folder(qwick.folder / "out") == before


@not_in_wine("it takes Linux's lock on the file")
def test_a_conversion_that_waited_for_another_still_writes_its_own(qwick: Qwick) -> None:
    (out := qwick.folder / "out").mkdir()
    with (out / "model.qwick.partial").open("wb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        waiting = qwick.start("convert", TRAINED, "-o", out, "--quant", "q6")
        assert b"waiting" in waiting.stderr.readline()
        os.rename(other.name, out / "model.qwick")
    assert waiting.wait(PATIENCE) == 0
    assert "q6 weights" in qwick("chat", out).stderr


def test_an_eight_bit_cache_costs_little_and_something(qwick: Qwick) -> None:
    assert 1e-9 < divergence(qwick, TRAINED, TRAINED, "--quant", "bf16", "--kv-cache-dtype", "q8") < 1e-2
    assert "auto, f16, int or q8" in qwick.error("run", TRAINED, "Hi", "--kv-cache-dtype", "q4_0", status=2)
