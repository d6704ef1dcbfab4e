"""pull, convert and batch, killed or given a full disk at each step that changes a file. Afterwards the old state or
the new one must work, and the same command must finish the job."""

import json
import random
import shutil
import subprocess

import pytest
from mock_hub import read_folder
from model_folders import COPIED, COPY, SWAPPED, TINY, with_stored_head
from program import PATIENCE

NAME = "maker/tiny"
OFFLINE = {"HF_HUB_OFFLINE": "1"}
SAMPLED_WRITES = 12


class Saboteur:
    def __init__(self, qwick, build_dir, kind):
        self.qwick = qwick
        self.kind = kind
        self.env = {"LD_PRELOAD": str(build_dir / "probes/libfaults.so")}

    def run(self, fault, *command):
        process = self.qwick.start(*command, env=self.env | {"QWICK_FAULT": fault}, stdin=subprocess.DEVNULL)
        errors = process.communicate(timeout=PATIENCE)[1].decode()
        assert process.returncode in (0, -9 if self.kind == "kill" else 8), errors
        return process.returncode

    def each_interruption(self, state, *command):
        """Puts the folder back as it was, and has the command go wrong. Yields the fault."""
        saved, listing = self.qwick.folder / "saved", self.qwick.folder / "calls"
        shutil.copytree(state, saved)
        assert self.run(f"list:{listing}", *command) == 0
        calls = listing.read_text().split()
        writes = [place for place, name in enumerate(calls) if name == "pwrite"]
        skipped = random.Random(1).sample(writes, max(len(writes) - SAMPLED_WRITES, 0))
        failures = 0
        for place in sorted(set(range(len(calls))) - set(skipped)):
            shutil.rmtree(state)
            shutil.copytree(saved, state)
            failures += self.run(fault := f"{self.kind}:{place}", *command) != 0
            yield fault
        assert failures >= 8


@pytest.fixture(params=["kill", "full"])
def saboteur(request, qwick, build_dir):
    return Saboteur(qwick, build_dir, request.param)


def reply(qwick, model, env=OFFLINE):
    return qwick.answers(model, COPY, "-t", 1, env=env)[0]["text"]


def test_an_update(qwick, hub, saboteur, tmp_path):
    old = read_folder(TINY) | {"generation_config.json": b"{}"}
    hub.publish(NAME, old)
    assert reply(qwick, NAME, env={}) == COPIED
    # One file goes, one changes its name, and two change.
    new = read_folder(with_stored_head(tmp_path, "new", swapped=True))
    [shard] = (name for name in new if name.endswith(".safetensors"))
    new["model.safetensors"] = new.pop(shard)
    new["config.json"] += b"\n"
    new["model.safetensors.index.json"] = new["model.safetensors.index.json"].replace(
        shard.encode(), b"model.safetensors"
    )
    hub.publish(NAME, new)
    seen = set()
    for fault in saboteur.each_interruption(qwick.store, "pull", NAME):
        if saboteur.kind == "full":
            assert reply(qwick, NAME, OFFLINE | saboteur.env | {"QWICK_FAULT": "full:0"}) == COPIED, fault
        seen.add(reply(qwick, NAME))
        assert seen <= {COPIED, SWAPPED}, fault
        folder = qwick("pull", NAME).stdout.strip()
        assert reply(qwick, NAME) == SWAPPED, fault
        assert not {shard, "generation_config.json", ".updates"} & {path.name for path in (tmp_path / folder).iterdir()}
    assert seen == {COPIED, SWAPPED}


def test_a_first_download(qwick, hub, saboteur):
    hub.publish(NAME, read_folder(TINY))
    qwick.store.mkdir()
    for fault in saboteur.each_interruption(qwick.store, "pull", NAME):
        assert reply(qwick, NAME, env={}) == COPIED, fault


def test_a_conversion_over_an_older_one(qwick, saboteur, tmp_path):
    out, new = tmp_path / "out", with_stored_head(tmp_path, "new", swapped=True)
    qwick("convert", TINY, "-o", out)
    for fault in saboteur.each_interruption(out, "convert", new, "-o", out, "-t", 1):
        assert reply(qwick, out) in (COPIED, SWAPPED), fault
        qwick("convert", new, "-o", out)
        assert reply(qwick, out) == SWAPPED, fault
        assert [path.name for path in out.iterdir()] == ["model.qwick"]


def test_a_conversion_into_the_store(qwick, saboteur):
    qwick.store.mkdir()
    for fault in saboteur.each_interruption(qwick.store, "run", TINY, COPY, "-t", 1):
        assert reply(qwick, TINY) == COPIED, fault


def answers_in(path):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return {result["custom_id"]: result["response"]["body"]["id"] for result in map(json.loads, lines)}


def test_a_batch_that_overwrites_an_older_one(qwick, saboteur, tmp_path):
    def requests(prefix):
        body = {"messages": [{"role": "user", "content": COPY}]}
        lines = [{"custom_id": f"{prefix}{i}", "url": "/v1/chat/completions", "body": body} for i in range(8)]
        (tmp_path / prefix).write_text("\n".join(map(json.dumps, lines)))
        return ["batch", TINY, "-t", 1, "-i", tmp_path / prefix, "-o", output]

    output = tmp_path / "out/results.jsonl"
    qwick(*requests("old"))
    old = answers_in(output)
    for fault in saboteur.each_interruption(output.parent, *requests("new"), "--overwrite"):
        held = answers_in(output)
        assert old in (held, answers_in(output.with_suffix(".jsonl.overwritten"))) or len(held) == 8, fault
        qwick(*requests("new"), *(["--overwrite"] if held == old else []))
        assert list(answers_in(output)) == [f"new{i}" for i in range(8)], fault
        assert held == old or held.items() <= answers_in(output).items(), fault
        assert list(output.parent.iterdir()) == [output]
