"""The part of transformers' tokenizer that scripts use beside vLLM."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._options import ChatSettings, add_chat_settings
from ._prompts import ReadPicture, encode, is_list, to_messages, to_token_ids
from ._results import decode
from .inputs import Conversation

SPECIAL_TOKEN = re.compile(rb"<\|\w+\|>")


class Tokenizer:
    def __init__(self, model: _native.Model, read_picture: ReadPicture) -> None:
        self._model = model
        self._read_picture = read_picture

    def __len__(self) -> int:
        return self._model.info.vocabulary_size

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        """Qwen's tokenizers add none."""
        return encode(text, self._model)

    def decode(self, token_ids: Sequence[int], skip_special_tokens: bool = False) -> str:
        tokens = to_token_ids(token_ids)
        if skip_special_tokens:
            tokens = [token for token in tokens if not is_special(token, self._model)]
        return decode(tokens, self._model)

    def apply_chat_template(
        self,
        conversation: Conversation | Sequence[Conversation],
        tools: Sequence[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool = False,
        tokenize: bool = True,
        **variables: Any,
    ) -> Any:
        """Token ids or text; for a list of conversations, a list of those."""
        settings = ChatSettings(
            chat_template_kwargs=variables,
            add_generation_prompt=add_generation_prompt,
            continue_final_message=continue_final_message,
            tools=tools,
        )
        options = add_chat_settings(_native.GenerateOptions(), settings)

        def render(one: object) -> list[int] | str:
            tokens = self._model.tokenize_chat(to_messages(one, self._model, self._read_picture), options)
            return tokens if tokenize else prompt_text(tokens, self._model)

        return [render(each) for each in conversation] if is_batch(conversation) else render(conversation)


def is_batch(messages: Sequence[object]) -> bool:
    return is_list(messages) and all(map(is_list, messages))


def is_special(token: int, model: _native.Model) -> bool:
    return SPECIAL_TOKEN.fullmatch(model.detokenize([token])) is not None


def prompt_text(tokens: Sequence[int], model: _native.Model) -> str:
    """With one token for each picture, as the template wrote it."""
    return re.sub(r"(<\|image_pad\|>)+", r"\1", decode(tokens, model))
