"""Reads the server's replies, and holds them strictly to the openai package's types."""

import json
from dataclasses import dataclass, field
from typing import Any

from openai.types import Completion, CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import BaseModel

# What vLLM and qwick add to OpenAI's objects.
ADDITIONS = {
    "reasoning",
    "reasoning_content",
    "token_ids",
    "prompt_token_ids",
    "prompt_logprobs",
    "thinking_cut",
    "truncated_prompt_tokens",
}


@dataclass
class Answer:
    """One choice. Two are equal if the model did the same, however it was delivered and whatever was cached."""

    id: str = field(compare=False)
    usage: CompletionUsage = field(compare=False)
    prompt_token_ids: list[int]
    text: str = ""
    reasoning: str = ""
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[dict[str, Any]] = field(default_factory=list)
    finish_reason: str | None = None
    thinking_cut: str | None = None
    truncated_prompt_tokens: int | None = None
    calls: list[dict[str, str]] = field(default_factory=list)  # of a name and arguments
    call_ids: list[str] = field(default_factory=list, compare=False)

    @property
    def cached(self) -> int:
        return self.usage.prompt_tokens_details.cached_tokens

    @property
    def computed(self) -> int:
        return self.usage.prompt_tokens - self.cached

    @property
    def reasoning_tokens(self) -> int:
        return self.usage.completion_tokens_details.reasoning_tokens

    @property
    def message(self) -> dict[str, Any]:
        """As a client sends it back, without the thoughts."""
        calls = [
            {"id": id, "type": "function", "function": call} for id, call in zip(self.call_ids, self.calls, strict=True)
        ]
        return {"role": "assistant", "content": self.text, "tool_calls": calls}

    def add(self, choice: dict[str, Any], message: dict[str, Any]) -> None:
        assert self.finish_reason is None
        assert message.get("reasoning") == message.get("reasoning_content")
        self.text += message.get("content") or ""
        self.reasoning += message.get("reasoning") or ""
        for call in message.get("tool_calls", []):
            if "id" in call:
                self.call_ids.append(call["id"])
                self.calls.append({"name": call["function"]["name"], "arguments": ""})
            assert call.get("index", len(self.calls) - 1) == len(self.calls) - 1
            self.calls[-1]["arguments"] += call["function"]["arguments"]
        self.token_ids += choice.get("token_ids", [])
        self.logprobs += choice["logprobs"]["content"] if choice["logprobs"] else []
        self.finish_reason = choice["finish_reason"]
        self.thinking_cut = choice.get("thinking_cut")
        self.truncated_prompt_tokens = choice.get("truncated_prompt_tokens")


def without_additions(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_additions(each) for name, each in value.items() if name not in ADDITIONS}
    return [without_additions(each) for each in value] if isinstance(value, list) else value


def check(kind: type[BaseModel], body: dict[str, Any]) -> None:
    kind.model_validate(without_additions(body), strict=True, extra="forbid")


def check_completion(body: dict[str, Any]) -> None:
    """The type has no room for the nulls that OpenAI itself sends in mid-stream and for an echo's first token."""
    copy = without_additions(body)
    for choice in copy["choices"]:
        choice["finish_reason"] = choice["finish_reason"] or "stop"
        if choice["logprobs"] and choice["logprobs"]["token_logprobs"][:1] == [None]:
            del choice["logprobs"]["token_logprobs"][0], choice["logprobs"]["top_logprobs"][0]
    check(Completion, copy)


def events(text: str) -> list[dict[str, Any]]:
    *blocks, done, rest = [block for block in text.split("\n\n") if not block.startswith(":")]
    assert (done, rest) == ("data: [DONE]", "")
    assert all(block.startswith("data: ") and len(block.splitlines()) == 1 for block in blocks)
    return [json.loads(block.removeprefix("data: ")) for block in blocks]


def read_whole(text: str) -> list[Answer]:
    body = json.loads(text)
    check(ChatCompletion, body)
    answers = []
    for index, choice in enumerate(body["choices"]):
        assert choice["index"] == index
        answers.append(Answer(body["id"], CompletionUsage.model_validate(body["usage"]), body["prompt_token_ids"]))
        answers[-1].add(choice, choice["message"])
    return answers


def read_stream(text: str) -> list[Answer]:
    *chunks, last = events(text)
    check(ChatCompletionChunk, last)
    assert last["choices"] == []
    usage = CompletionUsage.model_validate(last["usage"])
    answers: list[Answer] = []
    for chunk in chunks:
        check(ChatCompletionChunk, chunk)
        assert (chunk["id"], chunk["usage"]) == (last["id"], None)
        [choice] = chunk["choices"]
        if choice["index"] == len(answers):
            assert choice["delta"]["role"] == "assistant"
            answers.append(Answer(last["id"], usage, chunks[0]["prompt_token_ids"]))
        answers[choice["index"]].add(choice, choice["delta"])
    assert all(answer.finish_reason for answer in answers)
    return answers
