"""Tool definitions, in the many shapes that clients give them."""

from random import Random
from typing import Any

from .noise import WORDS, noise

Json = dict[str, Any]

PARAMETERS = {
    "get_weather": {"city": "string"},
    "add": {"a": "integer", "b": "integer"},
    "set_lamp": {"on": "boolean"},
}
DESCRIPTIONS = {
    "get_weather": "Get the current weather in a city.",
    "add": "Add two numbers.",
    "set_lamp": "Turn the lamp on or off.",
}


def shuffle_keys(rng: Random, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: shuffle_keys(rng, value[key]) for key in rng.sample(list(value), len(value))}


def sometimes(rng: Random, chance: float, **fields: Any) -> Json:
    return fields if rng.random() < chance else {}


def definition(rng: Random, name: str, parameters: dict[str, str], description: str) -> Json:
    properties = {
        parameter: {"type": kind}
        | sometimes(rng, 0.2, description=noise(rng, 4))
        | sometimes(rng, 0.1, title=parameter.capitalize())
        for parameter, kind in parameters.items()
    }
    schema = (
        {"type": "object", "properties": properties}
        | sometimes(rng, 0.7, required=list(parameters))
        | sometimes(rng, 0.15, additionalProperties=False)
    )
    function = (
        {"name": name, "input_schema" if rng.random() < 0.1 else "parameters": schema}
        | sometimes(rng, 0.7, description=description if rng.random() < 0.5 else noise(rng, 8))
        | sometimes(rng, 0.1, strict=True)
    )
    shuffled: Json = shuffle_keys(rng, {"type": "function", "function": function} if rng.random() < 0.85 else function)
    return shuffled


def draw_tools(rng: Random) -> list[Json]:
    """Some of the tools that the model knows, and at times one that it does not."""
    names = rng.sample(list(PARAMETERS), rng.choice([1, 1, 1, 2, 2, 3]))
    tools = [definition(rng, name, PARAMETERS[name], DESCRIPTIONS[name]) for name in names]
    if rng.random() < 0.15:
        stranger = definition(rng, "_".join(rng.sample(WORDS, 2)), {rng.choice(WORDS): "string"}, noise(rng, 6))
        tools.insert(rng.randint(0, len(tools)), stranger)
    return tools


def known_names(tools: list[Json]) -> list[str]:
    return [name for tool in tools if (name := tool.get("function", tool)["name"]) in PARAMETERS]
