"""Exports that run as whole graphs, on the CPU provider of the real ONNX Runtime."""

import json
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mock_hub import read_folder
from onnx_runtime import greedy_tokens, library_path, wheel_folder
from program import CHECKPOINTS, not_in_wine
from server_process import HYBRID, assistant, ledger, user
from test_grpc import Client
from test_imports import EXPORTS, divergence
from test_tiny_model import Author, held_out

pytestmark = pytest.mark.skipif(wheel_folder() is None, reason="ONNX Runtime's wheel needs Python 3.11")

GRAPH = ["--backend", "onnxruntime"]
IMPORTED = ["onnx-llama", "onnx-qwen2", "onnx-qwen3", "onnx-qwen3_5", "onnx-tiny-qwen3.5"]
NOT_IMPORTED = ["onnx-qwen3_5_moe", "onnx-qwen3_yarn"]
TRAINED, OPTIMUM = EXPORTS / "onnx-tiny-qwen3.5", EXPORTS / "optimum-qwen3"


@pytest.fixture(autouse=True)
def library(qwick):
    qwick.env["ORT_DYLIB_PATH"] = library_path()


def copy_of(qwick, name, file="model.onnx", old=b"", new=b""):
    folder = shutil.copytree(EXPORTS / name, qwick.folder / name)
    (folder / file).write_bytes((folder / file).read_bytes().replace(old, new))
    return folder


def complete(server, prompt, count, **fields):
    body = {"prompt": prompt, "temperature": 0, "max_tokens": count, "min_tokens": count, "return_token_ids": True}
    return server.ok("/v1/completions", body | {"logprobs": 0} | fields)


@pytest.mark.parametrize("name", IMPORTED + NOT_IMPORTED)
def test_greedy_tokens_are_those_of_genai(serve, name):
    # The reply outgrows a lane of 256 tokens.
    prompt = random.Random(1).choices(range(1, 256), k=230)
    [choice] = complete(serve(EXPORTS / name, *GRAPH), prompt, 60)["choices"]
    assert choice["token_ids"] == greedy_tokens(EXPORTS / name, prompt, 60)


@pytest.mark.parametrize("name", IMPORTED)
def test_logits_follow_the_importers(qwick, name):
    report = qwick("verify", EXPORTS / name, *GRAPH).stdout
    errors = [float(each) for each in re.findall(r"differ by ([\d.]+)%", report)]
    # Our import of onnx-llama rounds its blocks of 16 to eight bits.
    assert errors and max(errors) < (4 if name == "onnx-llama" else 0.5)


def test_optimums_export_gives_its_checkpoints_logits(qwick, serve):
    prompt = random.Random(2).choices(range(1, 256), k=100)
    servers = serve(OPTIMUM), serve(CHECKPOINTS / "qwen3", "--backend", "reference", "--quant", "bf16")
    ours, theirs = (complete(server, prompt, 20, echo=True)["choices"][0] for server in servers)
    assert ours["token_ids"] == theirs["token_ids"]
    assert ours["logprobs"]["token_logprobs"][1:] == pytest.approx(theirs["logprobs"]["token_logprobs"][1:], abs=2e-3)


def test_a_graph_that_gives_only_its_last_logits_still_scores_a_text(qwick):
    assert (
        0
        < divergence(qwick, EXPORTS / "onnx-qwen3_yarn", CHECKPOINTS / "qwen3_yarn")
        < 2 * divergence(qwick, EXPORTS / "onnx-qwen3", CHECKPOINTS / "qwen3")
    )


@pytest.mark.parametrize(
    ("name", "in_place", "cache"),
    [
        ("onnx-qwen3", True, "3M"),
        ("onnx-qwen3_5", True, "5M"),
        ("onnx-qwen3_5", False, "5M"),
        ("onnx-qwen3_5_moe", True, "64M"),
        ("optimum-qwen3", False, "3M"),
    ],
)
def test_clients_that_share_a_small_cache_get_the_answers_that_they_get_alone(qwick, serve, name, in_place, cache):
    model = EXPORTS / name
    if name.startswith("onnx") and not in_place:
        model = copy_of(qwick, name, "genai_config.json", b'share_buffer": true', b'share_buffer": false')
    busy, alone = serve(model, *GRAPH, "--context", 640, "--cache-memory", cache), serve(model, *GRAPH)

    def converse(seed):
        rng, prompt, turns = random.Random(seed), [7] * 45, []
        for _ in range(5):
            if rng.random() < 0.3:
                prompt = prompt[: rng.randrange(1, len(prompt))]
            prompt = prompt[:430] + rng.choices(range(1, 256), k=rng.randrange(1, 120))
            reply = complete(busy, prompt, rng.randrange(1, 80))
            turns.append((prompt, reply))
            prompt = prompt + reply["choices"][0]["token_ids"]
        return turns

    with ThreadPoolExecutor(8) as pool:
        turns = [turn for each in pool.map(converse, range(8)) for turn in each]
    assert sum(reply["usage"]["prompt_tokens_details"]["cached_tokens"] for _, reply in turns) > 500
    for prompt, reply in turns:
        [choice] = reply["choices"]
        # The library may round a shared step differently, so the reply's own tokens are scored again.
        scored = complete(alone, prompt + choice["token_ids"], 1, echo=True)["choices"][0]["logprobs"]["token_logprobs"]
        assert choice["logprobs"]["token_logprobs"] == pytest.approx(scored[len(prompt) : -1], abs=0.02)


@pytest.mark.parametrize(
    "skill", [Author.recall, Author.copy, Author.think, Author.tool], ids=lambda skill: skill.__name__
)
def test_the_trained_model_keeps_its_text_skills_through_the_server(serve, skill):
    server = serve(TRAINED, *GRAPH)

    def is_right(case):
        scene, thinking = case
        messages = [*scene.opening(), *(message for exchange in scene.history for message in exchange.messages)]
        question, reply = scene.questions[0].messages[:2]
        tools = [tool if "function" in tool else {"type": "function", "function": tool} for tool in scene.tools or []]
        fields = {"chat_template_kwargs": {"enable_thinking": thinking}} | ({"tools": tools} if tools else {})
        answer = server.chat([*messages, question], max_tokens=200, **fields)
        wanted = [each.get("function", each)["name"] for each in reply.get("tool_calls", [])]
        return [call["name"] for call in answer.calls] == wanted and answer.text == reply["content"]

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(is_right, held_out(skill)[:40])) >= 36


@not_in_wine("the Windows build has no gRPC")
def test_a_follow_up_reuses_its_state_over_grpc_and_after_a_restart(qwick, serve):
    options = [TRAINED, *GRAPH, "--grpc-port", 0, "--temperature", 0, "--cache-dir", qwick.folder / "cache"]
    server, history = serve(*options), [user("Ann has figs."), assistant("Noted."), user("What does Ann have?")]
    first = server.chat(history)
    reply = Client(server).generate(messages=history[:2], text="What does Ann have?")
    assert first.text == reply.text == "Ann has figs." and reply.cached_tokens > 0.7 * reply.prompt_tokens
    server.stop()
    again = serve(*options).chat([*history, assistant(first.text), user("What does Ann have?")])
    assert again.text == first.text and again.cached >= len(first.prompt_token_ids) - 8


def test_formats_are_enforced(serve):
    schema = {
        "type": "object",
        "properties": {"ok": {"type": "boolean"}},
        "required": ["ok"],
        "additionalProperties": False,
    }
    format = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": True}}
    text = serve(OPTIMUM).chat(ledger(2), response_format=format, chat_template_kwargs={"enable_thinking": False}).text
    assert list(json.loads(text)) == ["ok"]


def backend_for(qwick, *args, **options):
    [device] = json.loads(qwick("plan", *args, "--json", **options).stdout)["devices"]
    return device["backend"]


def test_auto_imports_what_it_can_and_leaves_the_rest_to_the_library(qwick):
    assert {backend_for(qwick, EXPORTS / name) for name in IMPORTED} == {"cpu"}
    for model in [*(EXPORTS / name for name in NOT_IMPORTED), OPTIMUM, OPTIMUM / "model.onnx"]:
        assert backend_for(qwick, model) == "onnxruntime"
        assert "so ONNX Runtime runs it" in qwick("run", model, "Hi", "--max-tokens", 2).stderr
    assert backend_for(qwick, TRAINED, "--provider", "cpu") == "onnxruntime"
    assert "run it with --backend onnxruntime" in qwick.error("run", OPTIMUM, "Hi", "--backend", "cpu", status=5)


@pytest.mark.parametrize("order", [1, -1])
def test_one_server_holds_an_export_beside_a_checkpoint(serve, order):
    server = serve(*[OPTIMUM, HYBRID][::order])
    for model in server.ok("/v1/models")["data"]:
        reply = server.ok("/v1/chat/completions", {"model": model["id"], "messages": [user("Hi")], "max_tokens": 2})
        assert reply["usage"]["completion_tokens"] == 2


def test_optimums_graphs_come_from_a_hub_by_their_variant(qwick, hub):
    files = read_folder(OPTIMUM)
    graph = files.pop("model.onnx")
    hub.publish("maker/Qwen3-ONNX", files | {"onnx/model.onnx": graph, "onnx/model_q4.onnx": graph})
    missing = {"ORT_DYLIB_PATH": "none.so"}
    assert "pip install" in qwick.error("run", "maker/Qwen3-ONNX", "Hi", status=5, env=missing)
    assert hub.downloads() == []
    [fetched], [local] = (qwick.answers(model, "Hi", "--max-tokens", 8) for model in ("maker/Qwen3-ONNX:q4", OPTIMUM))
    assert fetched["token_ids"] == local["token_ids"] and "onnx/model.onnx" not in hub.downloads()
    assert "one of :onnx :q4" in qwick.error("pull", "maker/Qwen3-ONNX:q8", status=3)
    assert backend_for(qwick, "maker/Qwen3-ONNX") == "onnxruntime"
    qwick("pull", "maker/Qwen3-ONNX", env=missing)


def test_a_mixture_comes_from_a_hub_and_a_checkpoint_is_refused_before_its_weights(qwick, hub):
    hub.publish("maker/checkpoint", read_folder(CHECKPOINTS / "qwen3"))
    assert "is not an ONNX export" in qwick.error("run", "maker/checkpoint", "Hi", *GRAPH, status=5)
    assert "model.safetensors" not in hub.downloads()
    hub.publish("maker/mixture", read_folder(EXPORTS / "onnx-qwen3_5_moe"))
    assert backend_for(qwick, "maker/mixture") == "onnxruntime"
    assert "not enough memory" in qwick.error("run", "maker/mixture", "Hi", "--memory", "200K", status=7)
    assert "model.onnx.data" not in hub.downloads()
    qwick("run", "maker/mixture", "Hi", "--max-tokens", 2)


def test_scaled_rope_from_a_hub_goes_to_the_library_once_its_weights_show_it(qwick, hub):
    hub.publish("maker/yarn", read_folder(EXPORTS / "onnx-qwen3_yarn"))
    assert "so ONNX Runtime runs it" in qwick("run", "maker/yarn", "Hi", "--max-tokens", 2).stderr
    assert backend_for(qwick, "maker/yarn") == "onnxruntime"


def test_a_graph_in_a_folder_of_its_own_may_be_named_with_dots(qwick):
    folder = copy_of(qwick, "optimum-qwen3")
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx/model_q4.onnx")
    for name in "onnx/./model_q4.onnx", "onnx/.", "onnx/", ".":
        assert backend_for(qwick, f"{folder}/{name}") == "onnxruntime"


def test_an_export_is_compared_with_its_checkpoint(qwick):
    assert divergence(qwick, OPTIMUM, CHECKPOINTS / "qwen3", "--provider", "cpu", *GRAPH) < 0.01


def test_threads_and_providers_apply_and_doctor_lists_those(qwick, serve):
    def count_threads(threads):
        return len(list(Path(f"/proc/{serve(TRAINED, *GRAPH, '-t', threads).process.pid}/task").iterdir()))

    assert count_threads(6) - count_threads(2) == 4
    assert re.search(r"^ONNX Runtime +1\.\d+\.\d+, with the providers .*CPU", qwick("doctor").stdout, re.MULTILINE)
    # This provider takes no operator of ours, but is added as others are.
    [result] = json.loads(qwick("bench", "-m", TRAINED, "-p", 8, "-n", 0, "--provider", "azure", "--json").stdout)
    assert result["kernels"].startswith("Azure")


@not_in_wine("windows/test_system.py has its counterpart")
def test_the_wheel_of_the_python_on_the_path_is_found(qwick):
    del qwick.env["ORT_DYLIB_PATH"]
    qwick.env["PATH"] = str(wheel_folder().parents[3] / "bin")
    assert library_path() in qwick("doctor").stdout


def test_each_fault_gets_one_line(qwick):
    def error(model, *args, status=5, **options):
        result = qwick("run", model, "Hi", *GRAPH, *args, status=status, **options)
        [line] = result.stderr.splitlines()
        return line

    assert re.search(r"cannot be loaded \(.*none\.so.*pip install", error(TRAINED, env={"ORT_DYLIB_PATH": "none.so"}))
    assert re.search(r'no provider "cuda", only .*CPU', error(TRAINED, "--provider", "cuda"))
    assert "must be KEY=VALUE" in error(TRAINED, "--provider", "azure:fast", status=2)
    assert "is not an ONNX export" in error(HYBRID)
    assert "YaRN cannot stretch" in error(TRAINED, "--yarn", 2)
    assert "the input attention_mast, which qwick does not know" in error(
        copy_of(qwick, "onnx-qwen2", old=b"attention_mask", new=b"attention_mast")
    )
    assert error(TRAINED, "--context", 4096, status=2).endswith("the export's limit is 2048")
    assert "is an embedder or a reranker" in error(shutil.copytree(OPTIMUM, qwick.folder / "Qwen3-Embedding-0.6B-ONNX"))
    newer = copy_of(qwick, "onnx-qwen3", old=b"GroupQueryAttention", new=b"GroupQueryAttentioX")
    assert re.search(r"ONNX Runtime 1\.\S+ cannot load .*GroupQueryAttentioX.*upgrade", error(newer))
    (newer / "model.onnx.data").write_bytes(b"short")
    assert "model.onnx.data" in error(newer, status=4)


@not_in_wine("it builds a library for Linux")
def test_telemetry_is_off_before_the_library_is_loaded_and_an_old_one_is_refused(qwick):
    source = """
    #include <cstdlib>
    static const char* at_load = std::getenv("ORT_DISABLE_TELEMETRY");
    static const char* version() { return at_load && *at_load == '1' ? "1.16.3" : "1.2.3"; }
    static struct { void* api; const char* (*version)(); } base = {nullptr, version};
    extern "C" void* OrtGetApiBase() { return &base; }
    """
    subprocess.run(
        ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", qwick.folder / "old.so"], input=source, text=True, check=True
    )
    env = {"ORT_DYLIB_PATH": str(qwick.folder / "old.so"), "ORT_DISABLE_TELEMETRY": "0"}
    assert "is ONNX Runtime 1.16.3, and qwick needs 1.17" in qwick.error(
        "run", TRAINED, "Hi", *GRAPH, env=env, status=5
    )


def test_weights_that_are_written_to_fail_the_requests_and_health(qwick, serve):
    model = copy_of(qwick, "onnx-qwen3")
    server = serve(model, *GRAPH)
    (model / "model.onnx.data").write_bytes(b"")
    assert b"was written to" in server.request("/v1/completions", {"prompt": "Hi"}).body
    assert server.request("/health").status == 503
