"""The Ascend back end as a user meets it, on the simulated CANN.

With QWICK_ALL_SETTINGS=1 the trained model's skills are also tried with each fused operator failing in turn.
"""

import json
import os
import re

import gguf
import pytest
from drawing import plain, saved
from gguf_files import floats_of, write_gguf, writer_like
from program import CHECKPOINTS
from server_process import HYBRID, eventually, user
from test_tiny_model import Author, chat, held_out

ASCEND = ["--backend", "ascend"]
FUSED = {
    "aclnnWeightQuantBatchMatmulV2": ["products-q4", "products-q8"],
    "aclnnGroupedMatmulV4": ["experts-q4", "experts-q8", "experts-bf16"],
    "aclnnFusedInferAttentionScoreV3": ["paged-attention", "prompt-attention"],
    "aclnnRecurrentGatedDeltaRule": ["delta-rule"],
    "aclmdlRICaptureBegin": ["graphs"],
}
FAULTS = ["", *(f"refuse={name}" for name in FUSED)] if os.environ.get("QWICK_ALL_SETTINGS") else [""]


@pytest.fixture(autouse=True)
def cann(qwick, build_dir):
    qwick.env["ASCEND_HOME_PATH"] = str(build_dir / "simulated-cann")


def run(qwick, *args, simulating="", **options):
    result = qwick(*args, env={"SIMULATED_CANN": simulating}, **options)
    assert "Simulated CANN:" not in result.stderr
    return result


def plan(qwick, *args, **options):
    return json.loads(run(qwick, "plan", *args, "--json", **options).stdout)


@pytest.mark.parametrize("options", [[], ["--quant", "q8"], ["--quant", "q4"], ["--quant", "q4", "-tp", 2]], ids=str)
def test_a_chat_with_thoughts_pictures_and_drafts_gets_the_cpus_answers(qwick, options):
    (qwick.folder / "a.png").write_bytes(saved(plain("blue", 256, 256), "PNG"))
    lines = "Ann has figs.\nBob has plums.\nWhat does Ann have?\n/stats\n/reset\n<img>a.png</img>What colour is this?\n"
    command = ["chat", HYBRID, "--temperature", 0, "--speculate", 3, "--think"]
    result = run(qwick, *command, *ASCEND, *options, input=lines)
    assert result.stdout == qwick(*command, "--backend", "cpu", input=lines).stdout
    assert "figs" in result.stdout and "It is blue." in result.stdout
    assert re.search(r"[1-9]\d* (cached|from the cache)", result.stderr)
    assert ("on Ascend910B3, " in result.stderr) == ("-tp" in options)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_trained_model_keeps_its_skills(qwick, serve, fault):
    count, options = 10, [HYBRID, *ASCEND, "--quant", "q4", "--temperature", 0]
    qwick.env["SIMULATED_CANN"] = fault
    for skill in Author.recall, Author.copy, Author.think:
        cases = [case for case in held_out(skill) if not case[0].system][:count]
        outputs = chat(qwick, [*options, "--max-tokens", 60], None, cases)
        replies = [scene.questions[0].messages[-1]["content"] for scene, _ in cases]
        assert sum(output.endswith(f"\n{reply}\n") for output, reply in zip(outputs, replies, strict=True)) >= count - 1
        assert "Simulated CANN:" not in "".join(outputs)

    server, right = serve(*options), 0
    for scene, _ in held_out(Author.tool)[:count]:
        question, call = scene.questions[0].messages[:2]
        tools = [tool if "function" in tool else {"type": "function", "function": tool} for tool in scene.tools]
        body = {
            "messages": [*scene.opening(), question],
            "tools": tools,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        made = server.ok("/v1/chat/completions", body)["choices"][0]["message"].get("tool_calls") or []
        wanted = [each.get("function", each)["name"] for each in call.get("tool_calls", [])]
        right += [each["function"]["name"] for each in made] == wanted
    assert right >= count - 1


@pytest.mark.parametrize("name", FUSED)
def test_it_says_what_this_cann_lacks_and_does_without(qwick, name):
    command = ["run", CHECKPOINTS / "qwen3_5_moe", "Hi", *ASCEND, "--quant", "q4", "--max-tokens", 4]
    result = run(qwick, *command, simulating=f"missing={name}")
    assert re.findall(r"does without ([\w-]+), since it is missing", result.stderr) == FUSED[name]


def test_a_fused_operator_can_be_switched_off_by_name(qwick):
    qwick.env["QWICK_ASCEND_WITHOUT"] = "graphs, delta-rule"
    assert re.findall(r"does without ([\w-]+)", run(qwick, "plan", HYBRID, *ASCEND).stderr) == ["delta-rule", "graphs"]
    qwick.env["QWICK_ASCEND_WITHOUT"] = "graph"
    assert re.search(r'has "graph", and takes .*graphs or all', qwick.error("plan", HYBRID, *ASCEND, status=2))


def test_auto_takes_the_npu_only_after_the_whole_self_test(qwick):
    assert plan(qwick, HYBRID)["devices"][0]["backend"] == "ascend"
    result = qwick("plan", HYBRID, "--json", env={"SIMULATED_CANN": "wrong=aclnnGeluV2"})
    assert "not using the NPU, because it failed its self-test: tower_mlp" in result.stderr
    assert json.loads(result.stdout)["devices"][0]["backend"] == "cpu"


def test_what_is_missing_is_named(qwick):
    def error(status=5, *args, **env):
        return qwick.error("run", "no/such-model", "Hi", *ASCEND, *args, env=env, status=status)

    assert re.search(
        r"libascendcl\.so.*install the CANN toolkit.*set_env\.sh", error(ASCEND_HOME_PATH=str(qwick.folder))
    )
    assert "this CANN has no aclnnSortGetWorkspaceSize; install" in error(SIMULATED_CANN="missing=aclnnSort")
    assert "no NPU 0; check ASCEND_RT_VISIBLE_DEVICES" in error(SIMULATED_CANN="cards=0")
    assert "is Ascend310P3, and qwick runs only on the Atlas A2 and A3" in error(SIMULATED_CANN="chip=Ascend310P3")
    assert "CANN's cards go by their numbers, and it has 2" in error(2, "--device", "2")


def test_doctor_lists_the_cards_and_tests_one(qwick):
    report = run(qwick, "doctor", simulating="chip=Ascend910_9391,wrong=aclnnRecurrentGatedDeltaRule").stdout
    assert re.search(
        r"^NPU 1 +Ascend910_9391, with .* free; without delta-rule, since delta_net is off by", report, re.MULTILINE
    )
    assert re.search(r"^Self-test of ascend +\d+ checks agree", report, re.MULTILINE)


@pytest.mark.parametrize("quantization", ["bf16", "q4"])
def test_verify_passes(qwick, quantization):
    assert "ascend, kernels: Ascend910B3" in run(qwick, "verify", HYBRID, *ASCEND, "--quant", quantization).stdout


def test_a_lost_card_fails_health_and_is_not_blamed_on_the_client(qwick, serve):
    server = serve(HYBRID, *ASCEND, env={"SIMULATED_CANN": f"lose={qwick.folder / 'lost'}"})
    server.chat("Hi", max_tokens=3)
    server.await_idle()
    (qwick.folder / "lost").touch()
    response = server.request("/v1/chat/completions", {"messages": [user("Hi")]})
    assert response.status >= 500 and b"the device was lost" in response.body
    assert eventually(lambda: b"device_lost" in server.request("/health").body)
    assert server.request("/health").status == 503
    server.ok("/api/generate", {"model": server.ok("/v1/models")["data"][0]["id"], "keep_alive": 0})
    server.await_log("unloaded")
    assert b"device_lost" in server.request("/health").body


@pytest.mark.parametrize(("quantization", "most_bits"), [("q4", 5), ("q8", 9)])
def test_the_35b_fits_one_card_of_64_gb(qwick, quantization, most_bits):
    config = CHECKPOINTS.parent / "configs/Qwen3.6-35B-A3B.json"
    result = plan(qwick, config, *ASCEND, "--quant", quantization, simulating="cards=1")
    [card] = result["devices"]
    assert result["context"] == 262144 and result["drafts_with_mtp"]
    assert card["weight_bytes"] < 36e9 * most_bits / 8


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_1", "Q5_0", "Q8_0"])
def test_a_gguf_keeps_four_bits_where_the_npu_has_them_and_otherwise_gets_eight(qwick, kind):
    source, path, quantization = (
        CHECKPOINTS / "qwen3_moe.gguf",
        qwick.folder / "model.gguf",
        gguf.GGMLQuantizationType[kind],
    )
    writer, floats = writer_like(source, path), floats_of(source)
    for name in [name for name in floats if re.search(r"_exps|attn_[qkv]\.weight", name)]:
        writer.add_tensor(name, gguf.quantize(floats.pop(name), quantization), raw_dtype=quantization)
    write_gguf(writer, floats)
    assert "gguf+linear weights" in run(qwick, "verify", path, *ASCEND).stdout
    on_npu, on_cpu = (plan(qwick, path, "--backend", name)["devices"][0]["weight_bytes"] for name in ("ascend", "cpu"))
    assert (on_npu > on_cpu) == (kind == "Q5_0")


def test_a_file_that_was_converted_for_a_cpu_names_the_remedy(qwick):
    qwick("convert", HYBRID, "-o", "out")
    error = qwick.error("run", "out", "Hi", *ASCEND, status=5)
    assert "which an NPU does not run; name the model that it was converted from" in error
