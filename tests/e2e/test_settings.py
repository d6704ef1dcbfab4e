"""Whatever changes an answer, in a flag, a field or a config, is obeyed or named."""

import json

import pytest
from model_folders import COPY, TINY, copy_of, edit_json
from program import CHECKPOINTS, REPOSITORY
from server_process import CHAT, user

EXPORTS = REPOSITORY / "tests/data/exports"
SAMPLED = {"temperature": 1.5, "seed": 1, "max_tokens": 60, "ignore_eos": True}
TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


def sampled(qwick, model, *options):
    """Greedy only if the model's files say so."""
    runs = [
        qwick("run", model, "Hi", "--json", "--max-tokens", 30, "--ignore-eos", "--seed", i, *options) for i in (1, 2)
    ]
    return [json.loads(run.stdout)["token_ids"] for run in runs]


def greedy(qwick, model, *options):
    return qwick.answers(model, "Hi", "--max-tokens", 30, "--ignore-eos", *options)[0]["token_ids"]


def test_the_cards_penalty_is_only_for_plain_chat(serve):
    server = serve(CHECKPOINTS / "qwen3_5", "--chat-template", TINY / "chat_template.jinja")

    def penalty_in_use(route, **fields):
        def ids(**more):
            body = SAMPLED | {"return_token_ids": True} | fields | more
            return server.ok(route, body)["choices"][0]["token_ids"]

        by_penalty = {penalty: ids(presence_penalty=penalty) for penalty in (0, 1.5, 2)}
        assert by_penalty[0] not in (by_penalty[1.5], by_penalty[2])
        return ids() != by_penalty[0]

    chat = {"messages": [user("Hi")], "enable_thinking": False}
    assert penalty_in_use(CHAT, **chat)
    assert not penalty_in_use(CHAT, **chat, tools=TOOLS)
    assert not penalty_in_use(CHAT, **chat, guided_regex="[a-h]{200}", ignore_eos=False)
    assert not penalty_in_use("/v1/completions", prompt="Hi")


def test_what_the_thoughts_used_is_not_held_against_the_answer(serve, tmp_path):
    model = copy_of(TINY, tmp_path)
    edit_json(model / "generation_config.json", do_sample=False, presence_penalty=0.5, frequency_penalty=2)
    server = serve(model, "--speculate", 4)
    # The bias is all that chooses, and a word that has been used often enough loses to the other.
    bias = {str(server.tokens(word)[0]): amount for word, amount in [(" owl", 100), (" cat", 90)]}
    fields = {"logit_bias": bias, "thinking_token_budget": 34, "max_tokens": 70, "enable_thinking": True}
    by_default = server.chat("Hi", temperature=None, **fields)
    assert by_default.reasoning.split().count("cat") > 5 and by_default.text.split()[:3] == ["owl"] * 3
    asked_for = server.chat("Hi", temperature=None, frequency_penalty=2, **fields)
    assert asked_for.reasoning == by_default.reasoning and asked_for.text != by_default.text
    assert serve(model, "--speculate", "off").chat("Hi", temperature=None, **fields) == by_default


def test_do_sample_false_drops_the_cards_penalty(qwick, tmp_path):
    model = copy_of(TINY, tmp_path)
    edit_json(model / "generation_config.json", do_sample=False)
    ask = ["run", model, "Copy: owl cat yak bee owl cat yak bee.", "--ignore-eos", "--max-tokens", 30]
    assert qwick(*ask).stdout == qwick(*ask, "--temperature", 0).stdout != qwick(*ask, "--presence-penalty", 2).stdout


def test_do_sample_false_is_greedy_in_either_mode(qwick, tmp_path):
    model = copy_of(CHECKPOINTS / "qwen3", tmp_path)
    (model / "chat_template.jinja").write_text((REPOSITORY / "tests/data/templates/Qwen3.jinja").read_text())
    edit_json(model / "generation_config.json", temperature=5)
    assert len(set(map(tuple, sampled(qwick, model)))) == 2
    edit_json(model / "generation_config.json", do_sample=False)
    for mode in ("--think", "--no-think"):
        assert sampled(qwick, model, mode) == [greedy(qwick, model, mode)] * 2
    assert len(set(map(tuple, sampled(qwick, model, "--temperature", 5)))) == 2


def test_a_generation_config_limits_the_reply_and_what_cannot_be_obeyed_is_named_at_every_start(qwick, tmp_path):
    model = copy_of(TINY, tmp_path)
    edit_json(model / "generation_config.json", max_new_tokens=2, num_beams=4, typical_p=1.0, top_p=7)
    for _ in range(2):
        result = qwick("run", model, COPY, "--json")
        assert len(json.loads(result.stdout)["token_ids"]) == 2
        assert "cannot obey these settings in the model's files: top_p, num_beams\n" in result.stderr
    assert len(qwick.answers(model, COPY, "--max-tokens", 4)[0]["token_ids"]) == 4


def test_an_mnn_config_is_obeyed_as_it_is_edited(qwick, tmp_path):
    model = copy_of(EXPORTS / "mnn-qwen3_5", tmp_path)
    config = model / "config.json"
    assert "settings in the model's files: typical\n" in qwick("run", config, "Hi", "--max-tokens", 1).stderr
    conversions = qwick.conversions()

    def prompt(*options):
        return qwick.answers(config, "Hi", "--max-tokens", 1, *options)[0]["prompt_token_ids"]

    plain, thinking, instructed = prompt("--no-think"), prompt("--think"), prompt("--think", "--system", "Be brief.")
    assert plain != thinking
    for switch, expected in [(False, plain), (True, thinking)]:
        edit_json(config, jinja={"context": {"enable_thinking": switch}})
        assert prompt() == expected
    assert prompt("--no-think") == plain
    edit_json(config, system_prompt="Be brief.")
    assert prompt() == instructed != prompt("--system", "Be slow.")

    edit_json(config, sampler_type="temperature", temperature=5)
    assert len(set(map(tuple, sampled(qwick, config)))) == 2
    edit_json(config, sampler_type="greedy")
    assert sampled(qwick, config) == [greedy(qwick, config)] * 2
    edit_json(config, sampler_type="penalty", repetition_penalty=50)
    assert sampled(qwick, config, "--no-think")[0] == greedy(qwick, config, "--no-think", "--repetition-penalty", 50)
    edit_json(config, max_new_tokens=3, backend_type="metal")
    result = qwick("run", config, "Hi", "--json", "--ignore-eos")
    assert len(json.loads(result.stdout)["token_ids"]) == 3
    assert "backend_type is metal" in result.stderr
    assert qwick.conversions() == conversions

    qwick("convert", config, "-o", "out")
    [answer] = qwick.answers("out", "Hi", "--ignore-eos")
    assert (answer["prompt_token_ids"], len(answer["token_ids"])) == (instructed, 3)


def test_an_onnx_exports_search_settings_are_obeyed(qwick):
    model = EXPORTS / "onnx-qwen3_5"
    assert sampled(qwick, model, "--raw") == [greedy(qwick, model, "--raw")] * 2


@pytest.mark.parametrize(
    ("options", "weights"),
    [(["bfloat16"], "bf16"), (["half"], "bf16"), (["auto"], "q4"), (["bfloat16", "--quant", "q8"], "q8")],
)
def test_dtype_sets_the_precision(serve, options, weights):
    assert f" {weights} weights" in serve(TINY, "--dtype", *options).log


def test_think_on_a_model_that_cannot_is_named(qwick):
    assert "cannot think" in qwick("run", CHECKPOINTS / "qwen2", "Hi", "--think", "--max-tokens", 1).stderr


@pytest.mark.parametrize(
    ("route", "fields", "warning"),
    [
        ("/v1/responses", {"text": {"verbosity": "low"}}, "ignored text.verbosity"),
        ("/v1/responses", {"include": ["message.output_text.logprobs"]}, "logprobs"),
        ("/v1/responses", {"input": [{"type": "web_search_call"}, user("Hi")]}, "only another service"),
        ("/v1/messages", {"context_management": {"edits": [{"type": "x"}]}}, "ignored context_management"),
        ("/v1/messages", {"output_config": {"effort": "low"}}, "since thinking is off"),
    ],
)
def test_a_field_that_cannot_be_obeyed_is_named(server, route, fields, warning):
    body = {"input": "Hi"} if "responses" in route else {"messages": [user("Hi")]}
    assert warning in server.request(route, body | fields).headers["X-Qwick-Warning"]
