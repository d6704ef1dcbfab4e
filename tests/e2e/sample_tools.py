"""The tools that the tiny trained model knows, and what makes a random model come to an end."""

from typing import Any

from server_process import Server


def function(name: str, description: str, **types: str) -> dict[str, Any]:
    properties = {parameter: {"type": kind} for parameter, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "parameters": schema}


def tool(definition: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": definition}


WEATHER = function("get_weather", "Get the current weather in a city.", city="string")
ADD = function("add", "Add two numbers.", a="integer", b="integer")
LAMP = function("set_lamp", "Turn the lamp on or off.", on="boolean")
FUNCTIONS = [WEATHER, ADD, LAMP]
TOOLS = [tool(each) for each in FUNCTIONS]

# A question, the call that it leads to, a result, and the answer.
ROUNDS = [
    ("What is the weather in Oslo?", ("get_weather", {"city": "Oslo"}), "21", "It is 21 degrees in Oslo."),
    ("Add 12 and 30.", ("add", {"a": 12, "b": 30}), "57", "The sum is 57."),
    ("Turn the lamp on.", ("set_lamp", {"on": True}), "broken", "The lamp is broken."),
]


def rambling(server: Server, seed: int) -> dict[str, Any]:
    """Any allowed token may come, and those that close something are likelier."""
    closers = {'"': 7, "]": 6, "}": 6, "@": 3, "<|im_end|>": 8}
    bias = {server.tokens(text)[0]: weight for text, weight in closers.items()}
    return {
        "temperature": 2,
        "top_k": 0,
        "top_p": 1,
        "presence_penalty": 0,
        "seed": seed,
        "logit_bias": bias,
        "think": False,
    }
