"""What a prompt, a message and a picture may be."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypedDict


class PillowImage(Protocol):
    @property
    def mode(self) -> str: ...

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None: ...


# A string is a URL, or a path that allowed_local_media_path admits.
Image = PillowImage | bytes | os.PathLike[str] | str


class MultiModalData(TypedDict, total=False):
    image: Image | Sequence[Image]


class _WithPictures(TypedDict, total=False):
    multi_modal_data: MultiModalData


class TextPrompt(_WithPictures):
    prompt: str


class TokensPrompt(_WithPictures):
    prompt_token_ids: list[int]


# A plain dict too, since a type checker takes one in a variable for no TypedDict.
Prompt = str | TextPrompt | TokensPrompt | Mapping[str, Any]
PromptType = Prompt
# As in OpenAI's chat completions.
Message = Mapping[str, Any]
Conversation = Sequence[Message]
