"""transformers' logits for a question about two pictures. tests/api/picture_question.h asks the same."""

import json
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoTokenizer

SCORED_TOKENS = 16


def logits_after_pictures(folder: Path, pictures: list[Path]) -> bytes:
    """In the layout of expected.bin, but with logits for the last few tokens only."""
    texts = ["Here is one: ", " and another: ", " How do the two pictures differ from each other?"]
    parts = [part for text in texts for part in ({"type": "image"}, {"type": "text", "text": text})][1:]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if (template := folder / "chat_template.json").exists():
        tokenizer.chat_template = json.loads(template.read_text())["chat_template"]
    chat = [{"role": "user", "content": parts}]
    text, *rest = str(tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)).split(
        "<|image_pad|>"
    )
    inputs = AutoImageProcessor.from_pretrained(folder)([Image.open(path) for path in pictures], return_tensors="pt")
    for grid, after in zip(inputs["image_grid_thw"], rest, strict=True):
        text += "<|image_pad|>" * (int(grid.prod()) // 4) + after
    tokens = torch.tensor([tokenizer.encode(text)])

    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    with torch.no_grad():
        is_picture = (tokens == model.config.image_token_id).int()
        logits = model(tokens, mm_token_type_ids=is_picture, logits_to_keep=SCORED_TOKENS, **inputs).logits[0]
    integers = torch.cat([torch.tensor([tokens.shape[1], logits.shape[1]]), tokens[0]])
    return bytes(integers.numpy().astype("<i4").tobytes() + logits.numpy().astype("<f4").tobytes())
