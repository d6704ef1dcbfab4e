"""Qwen3.5's chat template, rendered as transformers does."""

import json
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment

from .tools import Json

TEMPLATE_PATH = Path(__file__).resolve().parents[2] / "data/templates/Qwen3.5-0.8B.jinja"

_environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
_environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
_template = _environment.from_string(TEMPLATE_PATH.read_text(encoding="utf-8"))


def render_transcript(messages: list[Json], tools: list[Json]) -> str:
    return _template.render(messages=messages, tools=tools)


def render_prompt(messages: list[Json], tools: list[Json], *, thinking: bool) -> str:
    return _template.render(messages=messages, tools=tools, add_generation_prompt=True, enable_thinking=thinking)
