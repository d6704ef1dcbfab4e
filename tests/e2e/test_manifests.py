"""Every published model of tests/data/manifests, at its full size, with its weights left as holes."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from built import command_for
from mock_hub import MockHub, is_lfs, read_folder
from program import CHECKPOINTS, REPOSITORY, Qwick
from replica import write_replica
from replica.family import family_of
from replica.manifest import Manifest, manifest_names, read_manifest

INDEX = "model.safetensors.index.json"
ONLY_SHARD = "model.safetensors-00001-of-00001.safetensors"
NEVER_NEEDED = {
    "merges.txt",
    "vocab.json",
    "video_preprocessor_config.json",
    "configuration.json",
}
# The real files whose size is known and does not depend on how the tensors are shared among shards.
PUBLISHED_SIZES = {
    "Qwen2.5-0.5B-Instruct": {"model.safetensors": 988097824},
    "Qwen2.5-0.5B-Instruct-AWQ": {"model.safetensors": 730652248},
    "Qwen3-0.6B": {"model.safetensors": 1503300328, "tokenizer.json": 11422654},
    "Qwen3-4B": {INDEX: 32819},
    "Qwen3-VL-2B-Instruct": {"model.safetensors": 4255140312},
    "Qwen3-VL-4B-Instruct": {INDEX: 64742},
    "Qwen3.5-0.8B": {ONLY_SHARD: 1746942600, INDEX: 50900, "vocab.json": 6722759, "merges.txt": 3353259},
    "Qwen3.5-2B": {ONLY_SHARD: 4548221488, INDEX: 64460},
    "Qwen3.5-4B": {INDEX: 76196},
    "Qwen3.6-35B-A3B": {INDEX: 98383},
}


@dataclass
class Replica:
    manifest: Manifest
    folder: Path
    model: Path


@pytest.fixture(scope="module")
def replicas(build_dir: Path) -> Iterator[dict[str, Replica]]:
    class OnDemand(dict):
        def __missing__(self, name: str) -> Replica:
            manifest, folder = read_manifest(name), Path(scratch, name)
            model = write_replica(manifest, folder, build_dir / "tokenizers", sparse=True)
            return self.setdefault(name, Replica(manifest, folder, model))

    with tempfile.TemporaryDirectory() as scratch:
        yield OnDemand()


@pytest.fixture(autouse=True)
def clean_up(tmp_path: Path) -> Iterator[None]:
    yield
    shutil.rmtree(tmp_path)


def publish_with_stub_weights(hub: MockHub, replica: Replica) -> None:
    files = {path.name: b"stub" if is_lfs(path.name) else path.read_bytes() for path in replica.folder.iterdir()}
    hub.publish(replica.manifest.repository, files)


@pytest.mark.parametrize("name", manifest_names())
def test_a_replica_has_the_published_files_counts_and_sizes(replicas: dict[str, Replica], name: str) -> None:
    manifest, folder = replicas[name].manifest, replicas[name].folder
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    assert set(manifest.files) <= sizes.keys() <= {*manifest.files, "tokenizer.json", "tokenizer_config.json"}
    assert PUBLISHED_SIZES.get(name, {}).items() <= sizes.items()
    assert len(manifest.tensors) == int(re.search(r"(\d+) tensors", manifest.notes)[1])
    if stated := re.search(r"(\d+) data bytes|data size \((\d+)\)", manifest.notes):
        assert sum(tensor.nbytes for tensor in manifest.tensors) == int(stated[1] or stated[2])
    if (config := REPOSITORY / f"tests/data/configs/{name}.json").exists():
        assert (folder / "config.json").read_bytes() == config.read_bytes()


@pytest.mark.parametrize("name", manifest_names())
def test_all_is_used_but_a_tied_heads_copy(
    replicas: dict[str, Replica], build_dir: Path, tmp_path: Path, name: str
) -> None:
    manifest = replicas[name].manifest
    command = [*command_for(build_dir / "probes/checkpoint_probe"), replicas[name].model, tmp_path / "hollow.qwick"]
    report = json.loads(subprocess.check_output(command))

    skipped = ("model.visual.", *(["lm_head.weight"] if manifest.is_tied else []))
    unread = (".g_idx", ".qzeros") if manifest.quant_method == "gptq" else ()
    used = [t for t in manifest.tensors if not t.name.startswith(skipped) and not t.name.endswith(unread)]
    assert report["bytes_used"] == {t.name: t.nbytes for t in used}
    settings = report["settings"]
    tower = {t.name.removeprefix("model.visual."): t for t in manifest.tensors if t.name.startswith("model.visual.")}
    assert settings.get("vision.layers", 0) == sum(name.endswith("attn.qkv.weight") for name in tower)
    assert settings.get("vision.deep_stack_layers", []) == ([5, 11, 17] if "VL" in name else [])
    is_hybrid = name.startswith(("Qwen3.5", "Qwen3.6"))
    assert settings["stop_tokens"] == ([248044, 248046] if is_hybrid else [151643, 151645])
    assert settings["chat_template"] == family_of(manifest).template
    # A mistake in these would change the answers and no shape.
    rope = (1e7, 64) if is_hybrid else (5e6, 128) if "VL" in name else (1e6, 64 if "0.5B" in name else 128)
    assert (settings["rope.theta"], settings["rope.dims"]) == rope
    assert settings["norm_epsilon"] == pytest.approx(1e-6)
    assert settings["delta_net.value_heads_tiled"] == manifest.is_gguf
    if manifest.experts:
        assert (settings["mixture.experts_per_token"], settings["mixture.renormalize"]) == (8, True)


@pytest.mark.parametrize("name", manifest_names())
def test_the_right_files_are_fetched(replicas: dict[str, Replica], qwick: Qwick, hub: MockHub, name: str) -> None:
    manifest = replicas[name].manifest
    publish_with_stub_weights(hub, replicas[name])
    # Only when it comes to read the stubs does qwick fail.
    assert re.search(
        r"\.(safetensors|gguf) ", qwick.error("run", manifest.repository, "Hello", "--memory", "1000G", status=4)
    )
    assert sorted(hub.downloads()) == sorted(set(os.listdir(replicas[name].folder)) - NEVER_NEEDED)


def test_what_cannot_run_is_refused_before_its_weights_are_fetched(qwick: Qwick, hub: MockHub) -> None:
    files = read_folder(CHECKPOINTS / "qwen3")
    config = json.loads(files["config.json"]) | {"quantization_config": {"quant_method": "bitsandbytes"}}
    hub.publish("maker/tiny", files | {"config.json": json.dumps(config).encode()})
    assert "reads FP8, GPTQ, AWQ" in qwick.error("run", "maker/tiny", "Hello", status=5)
    assert hub.weight_bytes_sent == 0


def test_only_what_is_read_of_an_mnn_export_is_fetched(qwick: Qwick, hub: MockHub) -> None:
    name = "taobao-mnn/Qwen3.5-0.8B-MNN"
    needed = "config.json llm.mnn llm.mnn.weight llm_config.json tokenizer.txt visual.mnn visual.mnn.weight".split()
    others = "export_args.json llm.mnn.json".split()
    hub.publish(name, dict.fromkeys(needed + others, b"{}"))
    assert "Qwen/Qwen3.5-0.8B" in qwick.error("run", name, "Hello", status=4)
    assert sorted(hub.downloads()) == sorted(needed)
