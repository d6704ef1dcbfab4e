"""Each family's real tokenizer, in the forms that its files hold."""

import json
from functools import cache, cached_property
from pathlib import Path

from qwen_tokenizers import tokenizer_json

from .config import Json

# Qwen3.5 has these in tokenizer_config.json and in its GGUFs, but not in tokenizer.json.
AUDIO_TOKENS = [
    "<|audio_start|>",
    "<|audio_end|>",
    "<tts_pad>",
    "<tts_text_bos>",
    "<tts_text_eod>",
    "<tts_text_bos_single>",
    "<|audio_pad|>",
]
ADDED_BY_QWEN3 = 4  # the tags for tool responses and for thinking


class Tokenizer:
    def __init__(self, family: str, rebuilt: Path) -> None:
        self.family = family
        self.text = tokenizer_json("Qwen3.5" if family == "Qwen3.5" else "Qwen3", rebuilt).read_text(encoding="utf-8")
        contents = json.loads(self.text)
        model = contents["model"]
        self.vocab: dict[str, int] = model["vocab"]
        self.merges: list[str] = [merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"]]
        self.added: list[Json] = contents["added_tokens"]
        if family == "Qwen2.5":
            del self.added[-ADDED_BY_QWEN3:]
        if family in ("Qwen2.5", "Qwen3-VL"):  # these spell a merge as one string
            model["merges"] = self.merges
            self.text = json.dumps(contents, indent=2, ensure_ascii=False)
        if family == "Qwen3.5":
            first = self.added[-1]["id"] + 1
            self.added += [self.added[0] | {"id": first + i, "content": text} for i, text in enumerate(AUDIO_TOKENS)]

    def id_of(self, added_token: str) -> int:
        return next(int(token["id"]) for token in self.added if token["content"] == added_token)

    @cached_property
    def files(self) -> dict[str, bytes]:
        return {
            "tokenizer.json": self.text.encode(),
            "vocab.json": json.dumps(self.vocab, indent=4, ensure_ascii=False).encode(),
            "merges.txt": "".join(f"{merge}\n" for merge in self.merges).encode(),
        }


@cache
def load_tokenizer(family: str, rebuilt: Path) -> Tokenizer:
    return Tokenizer(family, rebuilt)
