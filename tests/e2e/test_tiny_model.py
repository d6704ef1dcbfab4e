"""The trained tiny Qwen3.5, on prompts that were held out of its training.

Run with -s to see the rates, and with QWICK_ALL_SETTINGS=1 for more than greedy q4.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from random import Random

import pytest
from program import PATIENCE, REPOSITORY

sys.path.insert(0, str(REPOSITORY / "tests/generators"))
from tiny_model.tasks import SKILLS, Author, held_out_scenes
from tiny_model.template import TEMPLATE_PATH, render_prompt, render_transcript

MODEL = REPOSITORY / "tests/data/tiny-qwen3.5"
PROMPTS = 100
LEAST_RIGHT = 90
SETTINGS = {
    "bf16": ["--quant", "bf16", "--temperature", 0],
    "q8": ["--quant", "q8", "--temperature", 0],
    "q4": ["--quant", "q4", "--temperature", 0],
    "q4-sampled": ["--quant", "q4"],
}


@pytest.fixture(params=list(SETTINGS) if os.environ.get("QWICK_ALL_SETTINGS") else ["q4"])
def options(request):
    return [MODEL, "--threads", 1, "--max-tokens", 60, *SETTINGS[request.param]]


def held_out(skill):
    """Scenes, each with whether to think."""
    scenes = held_out_scenes(skill, PROMPTS)
    return [(scene, skill is Author.think or index % 2 == 1) for index, scene in enumerate(scenes)]


def chat(qwick, options, system, cases):
    """What qwick prints in each conversation. Every turn is typed, so the last starts from the others' cached state."""
    lines = []
    for scene, thinking in cases:
        lines += ["/think on" if thinking else "/think off"]
        lines += [exchange.messages[0]["content"] for exchange in scene.history + scene.questions]
        lines += ["/reset"]
    process = qwick.start("chat", *options, *(["--system", system] if system else []), stderr=subprocess.STDOUT)
    output = process.communicate("\n".join(lines).encode(), timeout=PATIENCE)[0].decode()
    assert process.returncode == 0, output
    return output.split("The conversation is forgotten.\n")[:-1]


def count_right_chats(qwick, options, skill):
    cases_by_system = defaultdict(list)
    for scene, thinking in held_out(skill):
        cases_by_system[scene.system].append((scene, thinking))
    right = 0
    for system, cases in cases_by_system.items():
        for (scene, thinking), output in zip(cases, chat(qwick, options, system, cases), strict=True):
            reply = scene.questions[0].messages[-1]
            thought = f"{reply['reasoning_content']}\n\n" if thinking else ""
            right += output.endswith(f"\n{thought}{reply['content']}\n")
    return right


def uses_tool_rightly(qwick, options, scene, thinking):
    """Both the call and the answer to its result must be what the template would write."""
    question, call, result, answer = scene.questions[0].messages
    if not thinking:
        call, answer = (message | {"reasoning_content": ""} for message in (call, answer))
    for messages in [question, call], [question, call, result, answer]:
        prompt = render_prompt(scene.opening() + messages[:-1], scene.tools, thinking=thinking)
        reply = json.loads(qwick("run", *options, "--raw", "--json", prompt).stdout)["text"]
        if f"{prompt}{reply}<|im_end|>\n" != render_transcript(scene.opening() + messages, scene.tools):
            return False
    return True


def check_rate(request, right):
    print(f"{request.node.name}: {right} of {PROMPTS}")
    assert right >= LEAST_RIGHT


def test_recalls_a_value_from_several_turns_back(request, qwick, options):
    check_rate(request, count_right_chats(qwick, options, Author.recall))


def test_copies_a_list(request, qwick, options):
    check_rate(request, count_right_chats(qwick, options, Author.copy))


def test_thinks_and_then_answers(request, qwick, options):
    check_rate(request, count_right_chats(qwick, options, Author.think))


def test_calls_a_tool_and_uses_the_result(request, qwick, options):
    check_rate(request, sum(uses_tool_rightly(qwick, options, *case) for case in held_out(Author.tool)))


def test_tool_prompts_vary_the_order_of_keys():
    tools = [tool for scene in held_out_scenes(Author.tool, PROMPTS) for tool in scene.tools if "function" in tool]
    functions = [tool["function"] for tool in tools if "parameters" in tool["function"]]
    for objects in tools, functions, [function["parameters"] for function in functions]:
        assert len({next(iter(value)) for value in objects}) > 1


@pytest.mark.parametrize("skill", SKILLS, ids=lambda skill: skill.__name__)
def test_training_scenes_hold_nothing_that_is_held_out(skill):
    author = Author(Random(0))
    for scene in (skill(author) for _ in range(200)):
        assert not any(exchange.is_held_out for exchange in scene.history + scene.questions)


def test_the_folder_is_small_and_has_the_real_template():
    assert sum(path.stat().st_size for path in MODEL.iterdir()) <= 8_000_000
    assert (MODEL / "chat_template.jinja").read_bytes() == TEMPLATE_PATH.read_bytes()
