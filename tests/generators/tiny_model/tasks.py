"""The conversations that the model learns, and those that are held out to test it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from .noise import noise
from .pictures import COLOURS, Picture
from .tools import PARAMETERS, Json, draw_tools, known_names

NAMES = "Ann Bob Cy Dan Eve Fay Gus Hal Ida Jo Kim Lee".split()
GOODS = "figs nuts eggs pens hats maps keys cups toys bags jam tea".split()
ANIMALS = (
    "ant ape bat bear bee cat cod cow crab deer dog duck eel elk fox frog goat hen lion mole moth mule owl pig "
    "ram rat seal swan toad wasp wolf yak"
).split()
CITIES = "Paris Rome Oslo Lima Cairo Tokyo London Berlin".split()
SYSTEM_MESSAGES = ["You are a helpful assistant.", "Be brief.", "You are Qwen."]
LONGEST_LIST = 16
LONGEST_LEDGER = 6


@dataclass(frozen=True)
class Exchange:
    """A user's message and all that follows, up to the next one."""

    messages: list[Json]
    facts: Any = None  # what makes the question this one, whatever its wording; None if it is never held out
    picture: Picture | None = None

    @property
    def is_held_out(self) -> bool:
        return self.facts is not None and hashlib.sha256(json.dumps(self.facts).encode()).digest()[0] % 8 == 0


@dataclass
class Scene:
    """The start of a conversation, and several ways for it to go on."""

    system: str | None = None
    tools: list[Json] = field(default_factory=list)
    history: list[Exchange] = field(default_factory=list)
    questions: list[Exchange] = field(default_factory=list)

    def opening(self) -> list[Json]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return system + [message for exchange in self.history for message in exchange.messages]


def user(content: str | list[Json]) -> Json:
    return {"role": "user", "content": content}


def assistant(thought: str, content: str) -> Json:
    return {"role": "assistant", "reasoning_content": thought, "content": content}


def note(name: str, goods: str) -> Exchange:
    return Exchange([user(f"{name} has {goods}."), assistant("I note it.", "Noted.")])


def recall(name: str, ledger: dict[str, str]) -> Exchange:
    answer = assistant(f"I look for {name}.", f"{name} has {ledger.get(name, 'nothing')}.")
    return Exchange([user(f"What does {name} have?"), answer], sorted(ledger.items()) or None)


def copy_list(rng: Random, longest: int = LONGEST_LIST) -> Exchange:
    animals = " ".join(rng.sample(ANIMALS, rng.randint(3, longest)))
    return Exchange([user(f"Copy: {animals}."), assistant("I copy the list.", f"Here: {animals}.")], animals)


def find_extreme(rng: Random) -> Exchange:
    digits = rng.sample("0123456789", rng.randint(3, 5))
    which, answer = rng.choice([("largest", max(digits)), ("smallest", min(digits))])
    reply = assistant(f"In order: {' '.join(sorted(digits))}.", f"The {which} is {answer}.")
    return Exchange([user(f"What is the {which} of {' '.join(digits)}?"), reply], digits)


def use_tool(rng: Random, name: str, tools: list[Json]) -> Exchange:
    """Results are random, even sums, so that only reading one gives the right answer."""
    arguments: Json
    result: int | str
    if name == "get_weather":
        city, result = rng.choice(CITIES), rng.randrange(100)
        question = rng.choice([f"What is the weather in {city}?", f"What's the weather like in {city}?"])
        arguments, answer = {"city": city}, f"It is {result} degrees in {city}."
    elif name == "add":
        arguments, result = {"a": rng.randrange(100), "b": rng.randrange(100)}, rng.randrange(200)
        question, answer = "Add {a} and {b}.".format(**arguments), f"The sum is {result}."
    else:
        setting, result = rng.choice(["on", "off"]), rng.choice(["on", "off", "broken"])
        question, arguments, answer = f"Turn the lamp {setting}.", {"on": setting == "on"}, f"The lamp is {result}."

    if name not in known_names(tools):
        return Exchange([user(question), assistant(f"I need {name}.", "I have no tool for that.")])
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    wrapped = json.dumps({rng.choice(["result", "temperature", "value"]): result})
    messages = [
        user(question),
        assistant(f"I need {name}.", "") | {"tool_calls": [call]},
        {"role": "tool", "content": wrapped if rng.random() < 0.3 else str(result)},
        assistant("I have the result.", answer),
    ]
    return Exchange(messages, [tools, arguments])


def name_colour(rng: Random, sides: tuple[int, int]) -> Exchange:
    picture = Picture(rng.choice(list(COLOURS)), rng.randint(*sides), rng.randint(*sides), rng.getrandbits(32))
    text = f"What {rng.choice(['colour', 'color'])} is {rng.choice(['this', 'the picture', 'this image'])}?"
    parts: list[Json] = [{"type": "image"}, {"type": "text", "text": text}]
    rng.shuffle(parts)
    return Exchange([user(parts), assistant("I look at it.", f"It is {picture.colour}.")], picture.seed, picture)


def small_talk(rng: Random) -> Exchange:
    if rng.random() < 0.3:
        return Exchange(
            [user(rng.choice(["Hello", "Hi"]) + rng.choice(["", ".", "!"])), assistant("I greet.", "Hello.")]
        )
    return Exchange([user(noise(rng, 8)), assistant("I have no idea.", "I do not know.")])


class Author:
    """Draws scenes. Their clutter grows with `level`, from 0 to 1."""

    def __init__(self, rng: Random, level: float = 1.0, *, held_out: bool = False) -> None:
        self.rng = rng
        self.level = level
        self.held_out = held_out

    def draw(self, make: Callable[[], Exchange]) -> Exchange:
        """A training scene holds no held-out exchange, not even in its history."""
        while True:
            exchange = make()
            if self.held_out or not exchange.is_held_out:
                return exchange

    def happens(self, chance: float) -> bool:
        return self.rng.random() < chance * self.level

    def aside(self, tools: list[Json]) -> Exchange:
        rng = self.rng
        makers: list[Callable[[], Exchange]] = [
            lambda: copy_list(rng, 8),
            lambda: find_extreme(rng),
            lambda: small_talk(rng),
        ]
        if tools or rng.random() < 0.3:
            makers.append(lambda: use_tool(rng, rng.choice(list(PARAMETERS)), tools))
        return self.draw(rng.choice(makers))

    def stage(self, tools: list[Json] | None = None) -> Scene:
        rng = self.rng
        scene = Scene(tools=tools or [])
        if self.happens(0.4):
            scene.system = rng.choice(SYSTEM_MESSAGES) if rng.random() < 0.4 else noise(rng, 20)
        if self.happens(0.4):
            scene.history = [self.aside(scene.tools) for _ in range(rng.randint(1, 2))]
        return scene

    def stage_with_notes(self, tools: list[Json] | None = None) -> Scene:
        scene = self.stage(tools)
        if self.happens(0.1):
            scene.history.append(note(self.rng.choice(NAMES), self.rng.choice(GOODS)))
        return scene

    def ledger_scene(self, asides: int, tools: list[Json]) -> Scene:
        rng = self.rng
        while True:
            names = rng.sample(NAMES, rng.randint(3 if self.held_out else 1, LONGEST_LEDGER))
            ledger = {name: rng.choice(GOODS) for name in names}
            if self.held_out or not recall(names[0], ledger).is_held_out:
                break
        scene = self.stage(tools)
        turns = [note(name, goods) for name, goods in ledger.items()]
        for _ in range(asides):
            turns.insert(rng.randint(1, len(turns)), self.aside(tools))
        if self.happens(0.2):
            turns.append(recall(rng.choice(names), ledger))
        scene.history += turns
        if self.held_out:
            scene.questions = [recall(rng.choice(names[:-2]), ledger)]  # at least three turns back
        else:
            asked = rng.sample(names, min(3, len(names))) + rng.choices(NAMES, k=3)
            scene.questions = [recall(name, ledger) for name in asked[:4]]
            if rng.random() < 0.4:
                scene.questions[-1] = note(rng.choice(NAMES), rng.choice(GOODS))
        return scene

    def recall(self) -> Scene:
        return self.ledger_scene(self.rng.randint(1, 3) if self.happens(0.4) else 0, [])

    def copy(self) -> Scene:
        scene = self.stage_with_notes()
        scene.questions = [self.draw(lambda: copy_list(self.rng)) for _ in range(4)]
        return scene

    def think(self) -> Scene:
        scene = self.stage_with_notes()
        scene.questions = [self.draw(lambda: find_extreme(self.rng)) for _ in range(4)]
        return scene

    def tool(self) -> Scene:
        rng = self.rng
        scene = self.stage_with_notes(draw_tools(rng))
        offered = known_names(scene.tools)
        names = [rng.choice(offered), "add" if "add" in offered else rng.choice(offered), rng.choice(list(PARAMETERS))]
        scene.questions = [self.tool_question(name, scene.tools) for name in names]
        if self.happens(0.3):
            scene.questions[1] = self.aside(scene.tools)
        return scene

    def tool_question(self, name: str, tools: list[Json]) -> Exchange:
        # The lamp has so few questions that a list of tools can hold out all of them.
        exchange = use_tool(self.rng, name, tools)
        return exchange if self.held_out or not exchange.is_held_out else self.aside(tools)

    def colour(self) -> Scene:
        """Most pictures in training are smaller than the preprocessor's least, which saves time."""
        rng = self.rng
        sides = (8, 16) if self.held_out or self.happens(0.03) else (6, 10) if self.happens(0.2) else (1, 3)
        scene = self.stage()
        if self.happens(0.25):
            scene.history.append(self.draw(lambda: name_colour(rng, sides)))
        scene.questions = [self.draw(lambda: name_colour(rng, sides)) for _ in range(2)]
        return scene

    def chatter(self) -> Scene:
        """Questions of every kind, so that the model tells them apart wherever they come."""
        rng = self.rng
        scene = self.stage()
        if self.happens(0.2):
            scene.history.append(self.draw(lambda: name_colour(rng, (1, 8))))
        scene.questions = [
            small_talk(rng),
            note(rng.choice(NAMES), rng.choice(GOODS)),
            recall(rng.choice(NAMES), {}) if rng.random() < 0.5 else self.aside([]),
            use_tool(rng, rng.choice(list(PARAMETERS)), []),
        ]
        return scene

    def long(self) -> Scene:
        """A ledger among up to a context's worth of other turns."""
        scene = self.ledger_scene(self.rng.randint(3, 50), draw_tools(self.rng) if self.rng.random() < 0.4 else [])
        scene.questions += [self.aside(scene.tools) for _ in range(6)]
        return scene


Skill = Callable[[Author], Scene]
SKILLS: list[Skill] = [
    Author.recall,
    Author.copy,
    Author.think,
    Author.tool,
    Author.colour,
    Author.chatter,
    Author.long,
]


def held_out_scenes(skill: Skill, count: int, seed: int = 0) -> list[Scene]:
    """Scenes of one question each, all different, that no `Author` writes for training."""
    author = Author(Random(seed), held_out=True)
    scenes: dict[str, Scene] = {}
    while len(scenes) < count:
        scene = skill(author)
        del scene.questions[1:]
        if scene.questions[0].is_held_out:
            scenes.setdefault(json.dumps(scene.questions[0].facts), scene)
    return list(scenes.values())
