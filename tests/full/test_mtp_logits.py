"""The MTP head's logits against llama.cpp's, and against PyTorch for the mixture that llama.cpp cannot load.

QWICK_LLAMA_CPP names vendor/llama.cpp in the source of llama-cpp-python, whose bindings this uses, and QWICK_LLAMA_BIN
the folder of its libllama.so. Run with -s to see the figures.
"""

import ctypes
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from logits import BF16_ERROR, mtp_logits, relative_errors
from safetensors.torch import load_file
from tiny_model.mtp_head import make_mtp_head, run_mtp_head
from transformers import AutoModelForImageTextToText

DATA = Path(__file__).resolve().parents[1] / "data"
SOURCE, BINARIES = os.environ.get("QWICK_LLAMA_CPP"), os.environ.get("QWICK_LLAMA_BIN")
DEPTH = 3
TOKENS = np.random.default_rng(0).integers(256, size=45).tolist()
PLACES = range(1, len(TOKENS) - DEPTH + 1)


def check(build_dir, model, expected):
    actual = mtp_logits(build_dir, model, "bf16", [(PLACES[0], TOKENS)], DEPTH)
    for level in range(DEPTH):
        errors = relative_errors(actual[:, level], np.array(expected)[:, level])
        print(f"{model.name}, draft {level + 1}: median error {np.median(errors):.1e}, worst {errors.max():.1e}")
        assert np.quantile(errors, 0.9) < BF16_ERROR  # rounding can tip a token over to another expert


@pytest.mark.parametrize("suffix", ["", ".gguf"])
@torch.no_grad()
def test_a_mixtures_head_matches_pytorch(build_dir, suffix):
    folder = DATA / "checkpoints/qwen3_5_moe"
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    text, tokens = model.model.language_model, torch.tensor([TOKENS])
    head = make_mtp_head(model.config, type(text.layers[0]))
    weights = {name: value for shard in folder.glob("*.safetensors") for name, value in load_file(shard).items()}
    head.load_state_dict({name.removeprefix("mtp."): weights[name] for name in weights if name.startswith("mtp.")})
    trunk = text(tokens, use_cache=False).last_hidden_state

    expected = []
    for place in PLACES:
        hidden = trunk[:, :place]
        for level in range(DEPTH):
            output = run_mtp_head(text, head, hidden, tokens[:, 1 : place + level + 1])
            hidden = torch.cat([hidden, output[:, -1:]], 1)
        expected.append(model.lm_head(hidden[0, place:]).numpy())
    check(build_dir, folder.with_name(folder.name + suffix), expected)


class LlamaContext:
    def __init__(self, llama, model, kind):
        settings = llama.llama_context_default_params()
        settings.ctx_type, settings.n_ctx, settings.flash_attn_type = kind, 256, 0
        self.llama, self.context = llama, llama.llama_init_from_model(model, settings)
        self.width = llama.llama_model_n_embd(model)
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        llama.llama_set_embeddings_nextn(self.context, True, False)

    def step(self, token, position, hidden=None):
        """The logits and the hidden state. Whatever it held from that position on is forgotten first."""
        llama = self.llama
        llama.llama_memory_seq_rm(llama.llama_get_memory(self.context), 0, position, -1)
        batch = llama.llama_batch_ext_init(self.context)
        llama.llama_batch_ext_add_token(batch, 0, token)
        llama.llama_batch_ext_set_pos(batch, 0, ctypes.byref(ctypes.c_int32(position)))
        llama.llama_batch_ext_set_output_logits(batch, 0, True)
        if hidden is not None:
            state = llama.llama_embd(hidden.ctypes.data_as(ctypes.POINTER(ctypes.c_float)), 1, self.width)
            assert llama.llama_batch_ext_set_embd_state(batch, 0, state)
        assert llama.llama_process(self.context, llama.LLAMA_PROCESS_TYPE_DECODE, batch) == 0
        llama.llama_batch_ext_free(batch)
        logits = llama.llama_get_logits_ith(self.context, 0)[: self.vocabulary]
        return logits, np.float32(llama.llama_get_embeddings_nextn_ith(self.context, 0)[: self.width])


@pytest.mark.skipif(not (SOURCE and BINARIES), reason="QWICK_LLAMA_CPP or QWICK_LLAMA_BIN is not set")
def test_the_trained_head_matches_llama_cpp(build_dir, tmp_path, monkeypatch):
    folder, gguf = DATA / "tiny-qwen3.5", tmp_path / "tiny.gguf"
    for path in SOURCE, Path(SOURCE, "gguf-py"):
        monkeypatch.syspath_prepend(path)
    # The converter needs its own gguf package, and another test may have imported the published one.
    for name in [name for name in sys.modules if name.split(".")[0] == "gguf"]:
        monkeypatch.delitem(sys.modules, name)
    # The converter recognises a tokenizer by a hash of its output, and knows only the real ones.
    monkeypatch.setattr(import_module("conversion.base").TextModel, "get_vocab_base_pre", lambda *_: "qwen35")
    monkeypatch.setattr(sys, "argv", ["", str(folder), "--outfile", str(gguf), "--outtype", "f32"])
    runpy.run_path(f"{SOURCE}/convert_hf_to_gguf.py", run_name="__main__")

    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", BINARIES)
    package = ModuleType("llama_cpp")  # the bindings alone, without the dependencies of the rest
    package.__path__ = [str(Path(SOURCE).resolve().parents[1] / "llama_cpp")]
    monkeypatch.setitem(sys.modules, "llama_cpp", package)
    llama = import_module("llama_cpp.llama_cpp")
    settings = llama.llama_model_default_params()
    settings.load_mtp = True
    model = llama.llama_model_load_from_file(bytes(gguf), settings)
    trunk, head = LlamaContext(llama, model, 0), LlamaContext(llama, model, llama.LLAMA_CONTEXT_TYPE_MTP)
    expected = []
    for place in PLACES:
        _, hidden = trunk.step(TOKENS[place - 1], place - 1)
        expected.append([])
        for at in range(place, place + DEPTH):
            logits, hidden = head.step(TOKENS[at], at - 1, hidden)
            expected[-1].append(logits)
    for source in folder, gguf:
        check(build_dir, source, expected)
