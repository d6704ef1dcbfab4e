"""Prompts and OpenAI's messages, as the engine takes them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _native
from ._fields import fill, json_text
from .errors import InvalidArgumentError, UnsupportedError

# From the picture, and the dict that may say how large it is to be.
ReadPicture = Callable[[object, Mapping[str, Any]], _native.Picture]


def is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def encode(text: object, model: _native.Model) -> list[int]:
    return model.tokenize(fill(_native.Message(), content=text).content)


def to_token_ids(ids: Any) -> list[int]:
    try:
        tokens = [operator.index(token) for token in ids]
    except TypeError:
        raise InvalidArgumentError("token ids must be a list of integers") from None
    if not all(abs(token) < 2**31 for token in tokens):
        raise InvalidArgumentError("a token id is out of range")
    return tokens


def text_of(prompt: object) -> str | None:
    text = prompt.get("prompt") if isinstance(prompt, Mapping) else prompt
    return text if isinstance(text, str) else None


def tokens_of(prompt: object, model: _native.Model) -> list[int]:
    if isinstance(prompt, Mapping) and "prompt_token_ids" in prompt:
        return to_token_ids(prompt["prompt_token_ids"])
    if is_list(prompt):
        return to_token_ids(prompt)
    if (text := text_of(prompt)) is None:
        raise InvalidArgumentError("a prompt must be a string, or a dict with prompt or prompt_token_ids")
    return encode(text, model)


def pictures_of(prompt: object, read_picture: ReadPicture) -> list[_native.Picture]:
    if not isinstance(prompt, Mapping):
        return []
    data, sizing = prompt.get("multi_modal_data") or {}, prompt.get("mm_processor_kwargs") or {}
    if others := [name for name, value in data.items() if name != "image" and value is not None]:
        raise UnsupportedError(f"multi_modal_data holds {others[0]}, and only image is supported")
    if (images := data.get("image")) is None:
        return []
    return [read_picture(image, sizing) for image in (images if is_list(images) else [images])]


def to_tool_call(call: Mapping[str, Any]) -> _native.ToolCall:
    function = call.get("function", call)
    arguments = json_text("a call's arguments", function.get("arguments") or {})
    return fill(_native.ToolCall(), id=call.get("id"), name=function.get("name"), arguments=arguments)


def image_in(part: Mapping[str, Any]) -> object:
    """Under OpenAI's name, vLLM's or Qwen's."""
    for name in ("image_url", "image_pil", "image"):
        if (image := part.get(name)) is not None:
            return image.get("url") if isinstance(image, Mapping) else image
    if part.get("type") == "image":
        return None  # a place for one, which is enough to render the prompt
    raise UnsupportedError(f"a part of the type {part.get('type')!r} holds neither text nor a picture")


def to_message(message: object, separator: str, read_picture: ReadPicture) -> _native.Message:
    if not isinstance(message, Mapping) or "role" not in message:
        raise InvalidArgumentError('a message must be like {"role": "user", "content": "Hello"}')
    # These are the older spellings of a tool's result and of a call, which the server takes too.
    role = "tool" if message["role"] == "function" else message["role"]
    calls = [*(message.get("tool_calls") or []), *filter(None, [message.get("function_call")])]
    content = message.get("content")
    if content is None:
        content = message.get("refusal")
    if role == "tool" and not isinstance(content, str | list):
        content = json_text("a tool's result", content)
    texts: list[str] = []
    thoughts = ""
    pictures = []
    for part in content if isinstance(content, list | tuple) else [content or ""]:
        text = part.get("text", part.get("refusal")) if isinstance(part, Mapping) else part
        if isinstance(text, str):
            texts.append(text)
        elif isinstance(part, Mapping) and part.get("type") == "thinking" and role == "assistant":
            thoughts += str(part.get("thinking") or "")
        elif isinstance(part, Mapping):
            offset = len(separator.join(texts).encode(errors="replace"))
            pictures.append(fill(read_picture(image_in(part), part), offset=offset))
        else:
            raise InvalidArgumentError("a message's content must be a string or a list of parts")
    return fill(
        _native.Message(),
        role=role,
        content=separator.join(texts),
        pictures=pictures,
        reasoning=message.get("reasoning") or message.get("reasoning_content") or thoughts,
        tool_calls=[to_tool_call(call) for call in calls],
        tool_call_id=message.get("tool_call_id"),
    )


def to_messages(conversation: object, model: _native.Model, read_picture: ReadPicture) -> list[_native.Message]:
    if not isinstance(conversation, Sequence) or not is_list(conversation):
        raise InvalidArgumentError("a conversation must be a list of messages")
    # As vLLM joins texts: a template that reads parts puts nothing between them.
    separator = "" if model.info.takes_content_parts else "\n"
    return [to_message(message, separator, read_picture) for message in conversation]
