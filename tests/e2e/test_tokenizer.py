"""Our ids against those of the `tokenizers` library, on real vocabularies."""

import random
import sys
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pytest
from program import REPOSITORY
from prompt_probe import ask, real_tokenizer
from tokenizers import Tokenizer

# Characters as old as Unicode 3.2 are known to every library on both sides, whatever its version.
OLD_CHARACTERS = [
    character
    for character in map(chr, range(sys.maxunicode + 1))
    if unicodedata.ucd_3_2_0.category(character) not in ("Cn", "Co", "Cs")
]
MARKS = [character for character in OLD_CHARACTERS if unicodedata.category(character).startswith("M")]
DECOMPOSED = [
    unicodedata.normalize("NFD", character) for character in OLD_CHARACTERS if unicodedata.decomposition(character)
]
SPACES = [*" \t\n\r\v\f\x1c\x1f\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff", "  ", "\r\n", "\n\n"]
FRAGMENTS = ["'s", "'S", "'\u017f", "'LL", "'re", "'d", "the", "The", "1", "2024", "\xb2", "...", "_", "\0", "\x04"]
TAGS = ["<|im_start|>", "<|im_end|>", "<|endoftext|>", "<think>", "</think>", "<tool_call>", "<|im_", "|>", "<"]
POOLS = [
    OLD_CHARACTERS,
    OLD_CHARACTERS[:12000],
    OLD_CHARACTERS[:128],
    MARKS,
    DECOMPOSED,
    SPACES,
    FRAGMENTS,
    TAGS,
    [*map(chr, range(0x1100, 0x1200)), *"\uac00\uac01\ud558" * 30],
    [*map(chr, range(0x1F300, 0x1F650)), "\u200d", "\ufe0f"],
]


@dataclass
class Pair:
    """One vocabulary in both implementations."""

    build_dir: Path
    path: Path
    oracle: Tokenizer

    def assert_same_ids(self, texts: list[str]) -> None:
        ours = ask(self.build_dir, [{"encode": text} for text in texts], self.path)
        wrong = [text for text, ids in zip(texts, ours, strict=True) if ids != self.oracle.encode(text).ids]
        assert not wrong, f"{len(wrong)} texts differ, the shortest being {min(wrong, key=len)[:200]!a}"


@pytest.fixture(scope="module", params=["SmolLM2", "Qwen3", "Qwen3.5"])
def pair(request: pytest.FixtureRequest, build_dir: Path) -> Pair:
    path = real_tokenizer(request.param, build_dir)
    return Pair(build_dir, path, Tokenizer.from_file(str(path)))


def test_random_unicode_gets_the_same_ids(pair: Pair) -> None:
    rng = random.Random(1)
    texts = []
    for _ in range(10_000):
        pools = rng.sample(POOLS, rng.randint(1, 4))
        texts.append("".join(rng.choice(rng.choice(pools)) for _ in range(rng.randint(0, 24))))
    pair.assert_same_ids(texts)


def test_prose_and_code_get_the_same_ids(pair: Pair) -> None:
    languages = (REPOSITORY / "tests/data/tokenizers/languages.txt").read_text(encoding="utf-8")
    files = [*REPOSITORY.glob("src/text/**/*.cpp"), *REPOSITORY.glob("docs/*.md"), Path(random.__file__)]
    texts = [file.read_text(encoding="utf-8") for file in files]
    pair.assert_same_ids([languages, unicodedata.normalize("NFD", languages), *texts])


def test_the_text_of_tokens_gets_the_same_ids(pair: Pair) -> None:
    """The vocabulary is a sample of real words in every language, and some are out of the merges' reach."""
    words = [pair.oracle.decode([token]) for token in range(0, pair.oracle.get_vocab_size(), 3)]
    pair.assert_same_ids(["俱乐部", *("\n".join(words[at : at + 50]) for at in range(0, len(words), 50))])


def test_megabyte_runs_get_the_same_ids_in_time(pair: Pair) -> None:
    rng = random.Random(2)
    word = "".join(rng.choices("etaoinshr", k=1_000_000))
    pair.assert_same_ids([word, " " * 1_000_000 + "a", "\n " * 500_000, "a" + "\u0301\u0323" * 250_000])


def test_random_ids_decode_to_the_same_text(pair: Pair) -> None:
    rng = random.Random(3)
    size = pair.oracle.get_vocab_size()
    ranges = [range(size), range(300), range(size - 30, size)]
    lists = [[rng.choice(rng.choice(ranges)) for _ in range(12)] for _ in range(2000)]
    ours = ask(pair.build_dir, [{"decode": ids} for ids in lists], pair.path)
    assert ours == [pair.oracle.decode(ids, skip_special_tokens=True) for ids in lists]
