"""Drafts, through the programs."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from logits import mtp_logits
from program import Qwick
from server_process import DENSE, HYBRID, Serve, Server
from tiny_model.tasks import Author, held_out_scenes
from tiny_model.template import render_prompt

COPY = "Copy: owl cat yak bee elk fox."
WEATHER = next(scene for scene in held_out_scenes(Author.tool, 5) if scene.tools)
PROMPTS = [
    COPY,
    "What is the largest of 3 8 1 5?",
    "Ann has figs.",
    "Tell me about the sea, the sea, the sea.",
    "def add(a, b):\n    return a + b\ndef add(a, b):",
    "for (int i = 0; i < n; ++i) for (int j = 0;",
    "请把这句话再说一遍：今天天气很好。今天天气很好。",
    "你好",
    "owl " * 40,
]


def replies(server: Server) -> list[object]:
    """All at once, so that they share steps. The limits and the stop string fall inside drafts."""
    call = render_prompt(WEATHER.opening() + WEATHER.questions[0].messages[:1], WEATHER.tools, thinking=False)
    variants = [
        {"max_tokens": 40},
        {"max_tokens": 4},
        {"max_tokens": 7},
        {"max_tokens": 40, "stop": " yak"},
        {"max_tokens": 40, "temperature": 1.5, "seed": 3, "presence_penalty": 1.5, "ignore_eos": True},
        *({"max_tokens": 80, "think": True, "thinking_budget": budget} for budget in (0, 1, 5, 48)),
    ]
    with ThreadPoolExecutor(4) as pool:
        chats = [pool.submit(server.chat, prompt, **fields) for fields in variants for prompt in PROMPTS]
        completion = server.ok("/v1/completions", {"prompt": call, "temperature": 0, "max_tokens": 40})
    answers = [chat.result() for chat in chats]
    parts = [(a.token_ids, a.text, a.reasoning, a.finish_reason, a.reasoning_tokens) for a in answers]
    return [*parts, completion["choices"][0]["text"]]


@pytest.mark.parametrize("model", [HYBRID, DENSE], ids=["mtp", "context"])
def test_every_depth_gives_the_cold_replies(serve: Serve, model: Path) -> None:
    cold = serve(model, "--speculate", "off", "--no-enable-prefix-caching")
    expected = replies(cold)
    assert cold.metric("vllm:spec_decode_num_draft_tokens_total") == 0
    for depth in (1, 2, 3, 4, "auto"):
        server = serve(model, "--speculate", depth)
        assert replies(server) == expected
        made, accepted, rounds = (
            server.metric(f"vllm:spec_decode_num_{name}_total")
            for name in ("draft_tokens", "accepted_tokens", "drafts")
        )
        if depth != "auto":
            assert 0 < accepted < made <= depth * rounds
        server.stop()


def test_run_and_stats_report_the_drafts(qwick: Qwick) -> None:
    options = [HYBRID, "--temperature", 0, "--no-think", "--speculate", 2]
    result = qwick("run", *options, "--json", COPY)
    drafts = json.loads(result.stdout)["drafts"]
    assert drafts["rounds"] < drafts["accepted"] <= drafts["made"] == 2 * drafts["rounds"]
    report = f"drafts: {drafts['accepted']} of {drafts['made']} accepted"
    assert report in result.stderr
    assert report in qwick("chat", *options, input=f"{COPY}\n/stats\n").stderr


def test_it_is_on_by_default_but_not_in_bench(qwick: Qwick) -> None:
    assert qwick.answers(HYBRID, COPY)[0]["drafts"]["accepted"] > 0

    def bench(*flags: object) -> tuple[str, bool]:
        [row] = json.loads(qwick("bench", "-m", HYBRID, "-p", 0, "-n", 8, "-rep", 1, "--json", *flags).stdout)
        return row["head"], row["drafts"]["made"] > 0

    assert bench() == ("full", False)
    assert bench("--speculate", 2, "--head", "two-stage") == ("two-stage", True)


@pytest.mark.parametrize("option", ["--speculate=16", "--speculate=-1", "--speculate=on", "--head=fast"])
def test_a_bad_value_is_named(qwick: Qwick, option: str) -> None:
    name, value = option.split("=")
    assert re.search(f'{name}: expected auto.*"{value}"', qwick.error("run", HYBRID, "Hi", option, status=2))


@pytest.mark.parametrize("skill", [Author.recall, Author.copy, Author.think, Author.tool], ids=lambda s: s.__name__)
def test_drafts_are_accepted_at_the_rates_that_training_measured(
    server: Server, build_dir: Path, skill: object
) -> None:
    texts = []
    for index, scene in enumerate(held_out_scenes(skill, 100)):
        messages = scene.opening()
        prompt = render_prompt(
            messages + scene.questions[0].messages[:1], scene.tools, thinking=skill is Author.think or index % 2 == 1
        )
        body = {"prompt": prompt, "temperature": 0, "max_tokens": 60, "return_token_ids": True}
        start = server.tokens(prompt)
        texts.append((len(start), start + server.ok("/v1/completions", body)["choices"][0]["token_ids"]))
    row = re.search(rf"\| {skill.__name__.title()} \| (\d+)% \| (\d+)% \| (\d+)%", (HYBRID / "README.md").read_text())
    truth = np.array([tokens[p + 1 : p + 4] for first, tokens in texts for p in range(first, len(tokens) - 3)])
    for quant, slack in ("bf16", 1), ("q4", 4):  # training measured unquantised weights
        drafts = mtp_logits(build_dir, HYBRID, quant, [(first, tokens[:-1]) for first, tokens in texts], 3).argmax(-1)
        rates = 100 * (drafts == truth).cumprod(1).mean(0)
        print(skill.__name__, quant, rates.round(1))
        assert rates == pytest.approx([int(rate) for rate in row.groups()], abs=slack)
