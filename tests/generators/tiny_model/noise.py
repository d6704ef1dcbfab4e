"""Text that the model must learn to pass over."""

import string
from random import Random

WORDS = (
    "you are a the an helpful assistant answer be brief and of to in is it for that this with on as not do use your "
    "user name get current given number numbers two short always please can what how I me my we tell about"
).split()
CHARACTERS = string.ascii_letters * 3 + string.digits + string.punctuation + "éñßøЖя中文日本語한🙂"


def noise_word(rng: Random) -> str:
    if rng.random() < 0.3:
        return "".join(rng.choices(CHARACTERS if rng.random() < 0.4 else string.ascii_lowercase, k=rng.randint(1, 6)))
    word = rng.choice(WORDS)
    return word.capitalize() if rng.random() < 0.15 else word


def noise(rng: Random, most_words: int) -> str:
    """One line. It starts with a letter, so that no command line takes it for an option or a command."""
    first = rng.choice(WORDS).capitalize() if rng.random() < 0.7 else rng.choice(string.ascii_letters)
    return " ".join([first, *(noise_word(rng) for _ in range(rng.randrange(most_words)))]) + rng.choice([".", "?", ""])
