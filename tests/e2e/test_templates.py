"""Our rendering against Jinja2's, set up as transformers sets it up."""

import json
import random
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2
import jinja_snippets
import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment
from program import REPOSITORY
from prompt_probe import Refusal, ask, real_tokenizer
from tokenizers import Tokenizer

TEMPLATES = REPOSITORY / "tests/data/templates"
TOKENIZER_OF_TEMPLATE = {
    "SmolLM2": "SmolLM2",
    "Qwen2.5-Instruct": "Qwen3",
    "Qwen3": "Qwen3",
    "Qwen3-VL-Instruct": "Qwen3",
    "Qwen3.5-0.8B": "Qwen3.5",
    "Qwen3.5-4B": "Qwen3.5",
    "Qwen3.6": "Qwen3.5",
}

PLAIN_TEXTS = [
    "Hello",
    "",
    "\n\nIt's 42.\n",
    "  你好，𠮷野🦩\u3000",
    '\u0301a "b" \\ <c> & {{ d }}\r\n\t',
    "```py\nx = 1\n```",
]
TEXTS = [*PLAIN_TEXTS, "<think>\nHmm.\n</think>\n\nYes.", "a</think>b", "<tool_response>\nr\n</tool_response>"]
VALUES = [*PLAIN_TEXTS, 7, -0.5, 1e-9, 2.0, True, None, [], [1, "é", None], {"z": {"b": False}, "a": []}]


class Raised(Exception):
    """From the template's own raise_exception."""


def raise_exception(message: str) -> None:
    raise Raised(message)


def tojson(value: Any, ensure_ascii=False, indent=None, separators=None, sort_keys=False) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


JINJA = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
JINJA.filters["tojson"] = tojson
JINJA.globals.update(raise_exception=raise_exception, strftime_now=lambda form: datetime.now().strftime(form))
JINJA_ERRORS = (jinja2.TemplateError, SyntaxError, TypeError, ValueError, ArithmeticError)


def random_content(rng: random.Random) -> Any:
    parts = [
        {"type": "text", "text": rng.choice(TEXTS)},
        {"type": "image", "image": "a.png"},
        {"type": "image_url", "image_url": {"url": "b.png"}},
        {"type": "video", "video": "c.mp4"},
        {"type": "audio"},
    ]
    kinds = [rng.choice(TEXTS), rng.choices(parts, [9, 3, 3, 3, 1], k=rng.randint(0, 3)), None]
    return rng.choices(kinds, [30, 5, 1])[0]


def random_tool_call(rng: random.Random) -> dict[str, Any]:
    arguments = {name: rng.choice(VALUES) for name in rng.sample(["to", "from", "naïve"], rng.randint(0, 3))}
    call = {"name": "send", "arguments": json.dumps(arguments) if rng.random() < 0.1 else arguments}
    return rng.choice([call, {"type": "function", "function": call}])


def random_variables(rng: random.Random) -> dict[str, Any]:
    roles = rng.choice([["system", "user"], ["user"]]) if rng.random() < 0.9 else []
    roles += rng.choices(["user", "assistant", "tool", "system", "robot"], [10, 15, 10, 1, 1], k=rng.randint(0, 5))
    messages = [{"role": role, "content": random_content(rng)} for role in roles]
    for message in messages:
        if message["role"] == "assistant" and rng.random() < 0.4:
            message["reasoning_content"] = rng.choice([*PLAIN_TEXTS, None])
        if message["role"] == "assistant" and rng.random() < 0.4:
            message["tool_calls"] = [random_tool_call(rng) for _ in range(rng.randint(0, 2))]
    tool = {"type": "function", "function": {"name": "send", "parameters": {"to": rng.choice(VALUES), "a": {}}}}
    variables = {"messages": messages, "tools": rng.choice([None, [], [tool], [tool, tool]])}
    for switch in ["add_generation_prompt", "enable_thinking", "preserve_thinking", "add_vision_id"]:
        if rng.random() < 0.7:
            variables[switch] = rng.random() < 0.6
    return variables


def test_the_language_renders_as_in_jinja2(build_dir: Path) -> None:
    sources, variables = jinja_snippets.SOUND, jinja_snippets.VARIABLES
    ours = ask(build_dir, [{"render": source, "variables": variables} for source in sources])
    assert dict(zip(sources, ours, strict=True)) == {s: JINJA.from_string(s).render(variables) for s in sources}


@pytest.mark.parametrize("source", jinja_snippets.FAULTY)
def test_what_jinja2_refuses_is_refused(build_dir: Path, source: str) -> None:
    with pytest.raises(JINJA_ERRORS):
        JINJA.from_string(source).render(jinja_snippets.VARIABLES)
    assert isinstance(ask(build_dir, [{"render": source, "variables": jinja_snippets.VARIABLES}])[0], Refusal)


@pytest.mark.parametrize("path", sorted(TEMPLATES.glob("*.jinja")), ids=lambda path: path.stem)
def test_model_templates_render_as_in_jinja2(build_dir: Path, path: Path) -> None:
    source = path.read_text(encoding="utf-8")
    oracle = JINJA.from_string(source)
    rng = random.Random(1)
    cases = [random_variables(rng) for _ in range(500)]
    results = ask(build_dir, [{"render": source, "variables": variables} for variables in cases])
    for variables, ours in zip(cases, results, strict=True):
        try:
            expected = oracle.render(variables)
        except (Raised, *JINJA_ERRORS) as error:
            assert isinstance(ours, Refusal), variables
            assert not isinstance(error, Raised) or ours.message.endswith(str(error))
        else:
            assert ours == expected, variables
    assert sum(isinstance(ours, str) for ours in results) > len(cases) / 3


@pytest.mark.parametrize(("name", "family"), TOKENIZER_OF_TEMPLATE.items())
def test_each_turn_of_a_chat_has_the_reference_ids_and_keeps_the_stable_ones(
    build_dir: Path, name: str, family: str
) -> None:
    source = (TEMPLATES / f"{name}.jinja").read_text(encoding="utf-8")
    oracle = JINJA.from_string(source)
    path = real_tokenizer(family, build_dir)
    tokenizer = Tokenizer.from_file(str(path))

    rng = random.Random(2)
    requests = []
    for _ in range(30):
        think = rng.choice([None, True, False])
        messages = rng.choice([[], [{"role": "system", "content": "Be brief."}]])
        for _ in range(3):
            messages = [*messages, {"role": "user", "content": rng.choice([*PLAIN_TEXTS, "What is <think>?"])}]
            requests.append({"chat": source, "messages": messages, "think": think})
            # A think tag in an answer stays text, where the reference would make a token of it.
            answer = rng.choice([text for text in TEXTS if "think>" not in text])
            messages = [*messages, {"role": "assistant", "content": answer, "reasoning_content": "Hmm."}]

    prompts = ask(build_dir, requests, path)
    for at, (request, prompt) in enumerate(zip(requests, prompts, strict=True)):
        switch = {} if request["think"] is None else {"enable_thinking": request["think"]}
        text = oracle.render(messages=request["messages"], tools=None, add_generation_prompt=True, **switch)
        assert prompt["tokens"] == tokenizer.encode(text).ids
        stable = prompt["tokens"][: prompt["stable_tokens"]]
        assert len(prompt["tokens"]) - len(stable) <= 5  # a newline and an empty think block
        assert prompt["tokens"][: len(prompt["read_ahead"])] == prompt["read_ahead"]
        unread = tokenizer.decode(prompt["tokens"][len(prompt["read_ahead"]) :], skip_special_tokens=False)
        assert "user" not in unread
        if at % 3 < 2:
            assert prompts[at + 1]["tokens"][: len(stable)] == stable
