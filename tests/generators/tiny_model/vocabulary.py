"""A small byte-level BPE with Qwen3.5's normaliser, split pattern and added tokens."""

from random import Random

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from .pictures import COLOURS
from .tasks import ANIMALS, CITIES, GOODS, NAMES, Author
from .template import render_transcript

BPE_SIZE = 1000
SPLIT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL_TOKENS = (
    "<|endoftext|> <|im_start|> <|im_end|> <|object_ref_start|> <|object_ref_end|> <|box_start|> <|box_end|> "
    "<|quad_start|> <|quad_end|> <|vision_start|> <|vision_end|> <|vision_pad|> <|image_pad|> <|video_pad|>"
).split()
TAG_TOKENS = (
    "<tool_call> </tool_call> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> <|fim_pad|> <|repo_name|> <|file_sep|> "
    "<tool_response> </tool_response> <think> </think>"
).split()
SYMBOLS = NAMES + [f" {word}" for word in (*NAMES, *GOODS, *ANIMALS, *CITIES, *COLOURS)] + CITIES


def corpus() -> list[str]:
    author = Author(Random(0))
    skills = (Author.recall, Author.copy, Author.think, Author.tool, Author.colour, Author.chatter)
    scenes = [skill(author) for skill in skills for _ in range(200)]
    text = "".join(render_transcript(scene.opening() + scene.questions[0].messages, scene.tools) for scene in scenes)
    for token in SPECIAL_TOKENS + TAG_TOKENS:
        text = text.replace(token, "\0")
    # Repeated until each is sure to become one token.
    return text.split("\0") + SYMBOLS * 500


def train_tokenizer() -> Tokenizer:
    byte_level = {"add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(SPLIT_PATTERN), "isolated"), pre_tokenizers.ByteLevel(**byte_level)]
    )
    tokenizer.post_processor = processors.ByteLevel(**byte_level)
    tokenizer.decoder = decoders.ByteLevel(**byte_level)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=BPE_SIZE, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(corpus(), trainer)
    tokenizer.add_special_tokens([AddedToken(text, normalized=False, special=True) for text in SPECIAL_TOKENS])
    tokenizer.add_tokens([AddedToken(text, normalized=False, special=False) for text in TAG_TOKENS])
    assert all(len(tokenizer.encode(symbol).ids) == 1 for symbol in SYMBOLS)
    return tokenizer
