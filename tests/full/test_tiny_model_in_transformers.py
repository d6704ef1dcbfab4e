"""The trained tiny Qwen3.5's pictures, MTP head and use of its state. Run with -s to see the figures."""

import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoImageProcessor, AutoModelForImageTextToText, AutoTokenizer

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "generators"))
from tiny_model.folder import SHARD  # noqa: E402
from tiny_model.mtp_head import make_mtp_head, run_mtp_head  # noqa: E402
from tiny_model.tasks import Author, held_out_scenes  # noqa: E402

MODEL = TESTS / "data/tiny-qwen3.5"
PROMPTS = 100
DRAFTS = 3


@pytest.fixture(scope="module")
def model():
    model, report = AutoModelForImageTextToText.from_pretrained(MODEL, dtype=torch.float32, output_loading_info=True)
    assert not any(report.values())
    return model.requires_grad_(False)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture(scope="module")
def mtp(model):
    head = make_mtp_head(model.config)
    weights = load_file(MODEL / SHARD)
    head.load_state_dict({name.removeprefix("mtp."): weights[name] for name in weights if name.startswith("mtp.")})
    return head.requires_grad_(False)


def prompt(tokenizer, scene, thinking):
    messages = scene.opening() + scene.questions[0].messages[:1]
    return tokenizer.apply_chat_template(
        messages, tools=scene.tools or None, add_generation_prompt=True, enable_thinking=thinking, tokenize=False
    )


def generate(model, tokenizer, tokens, **inputs):
    """The prompt and its greedy reply."""
    stop = tokenizer.eos_token_id
    return model.generate(tokens, max_new_tokens=60, do_sample=False, eos_token_id=stop, pad_token_id=stop, **inputs)


def test_names_the_colour_of_a_picture(model, tokenizer):
    preprocessor = AutoImageProcessor.from_pretrained(MODEL)
    right = 0
    for index, scene in enumerate(held_out_scenes(Author.colour, PROMPTS)):
        pictures = [exchange.picture for exchange in scene.history + scene.questions if exchange.picture]
        inputs = preprocessor([Image.fromarray(picture.pixels()) for picture in pictures], return_tensors="pt")
        text, *rest = prompt(tokenizer, scene, thinking=index % 2 == 1).split("<|image_pad|>")
        for grid, after in zip(inputs["image_grid_thw"], rest, strict=True):
            text += "<|image_pad|>" * (int(grid.prod()) // 4) + after
        tokens = torch.tensor([tokenizer.encode(text)])
        is_image = (tokens == model.config.image_token_id).int()
        reply = generate(model, tokenizer, tokens, mm_token_type_ids=is_image, **inputs)[0, tokens.shape[1] :]
        right += tokenizer.decode(reply).split("</think>\n\n")[-1] == f"It is {pictures[-1].colour}.<|im_end|>"
    print(f"colours: {right} of {PROMPTS}")
    assert right >= 90


def recalls(model, tokenizer, scene, *, lose_state):
    tokens = tokenizer.encode(prompt(tokenizer, scene, thinking=False))
    turn_starts = [index for index, token in enumerate(tokens) if token == tokenizer.encode("<|im_start|>")[0]]
    cache = model(torch.tensor([tokens[: turn_starts[-2]]]), use_cache=True).cache
    if lose_state:
        for layer, kind in zip(cache.layers, model.config.text_config.layer_types, strict=True):
            if kind == "linear_attention":
                layer.recurrent_states[0].zero_()
    answer = tokenizer.encode(scene.questions[0].messages[-1]["content"])
    logits = model(torch.tensor([tokens[turn_starts[-2] :] + answer[:-1]]), cache=cache).logits
    return logits[0, -len(answer) :].argmax(-1).tolist() == answer


def test_recall_depends_on_the_recurrent_state(model, tokenizer):
    """Otherwise attention could cover for a state that an engine had lost between turns."""
    scenes = held_out_scenes(Author.recall, PROMPTS)
    kept, lost = (sum(recalls(model, tokenizer, scene, lose_state=lose) for scene in scenes) for lose in (False, True))
    print(f"recall: {kept} of {PROMPTS}, and {lost} with the state zeroed before the question")
    assert kept >= 90
    assert lost <= 30


def accepted_drafts(model, mtp, hidden, tokens, known):
    """How many drafts in a row are right, once `known` tokens are settled."""
    hidden = hidden[:, : known - 1]
    for depth in range(DRAFTS):
        output = run_mtp_head(model.model.language_model, mtp, hidden, tokens[:, 1 : known + depth])[:, -1:]
        if model.lm_head(output).argmax() != tokens[0, known + depth]:
            return depth
        hidden = torch.cat([hidden, output], 1)
    return DRAFTS


@pytest.mark.parametrize("skill", [Author.recall, Author.copy, Author.think, Author.tool], ids=lambda s: s.__name__)
def test_the_mtp_head_drafts_what_the_model_goes_on_to_say(model, tokenizer, mtp, skill):
    runs = []
    for index, scene in enumerate(held_out_scenes(skill, PROMPTS)):
        start = tokenizer.encode(prompt(tokenizer, scene, thinking=skill is Author.think or index % 2 == 1))
        tokens = generate(model, tokenizer, torch.tensor([start]))
        hidden = model.model.language_model(tokens, use_cache=False).last_hidden_state
        settled = range(len(start) + 1, tokens.shape[1] - DRAFTS + 1)
        runs += [accepted_drafts(model, mtp, hidden, tokens, known) for known in settled]
    rates = [sum(run > depth for run in runs) / len(runs) for depth in range(DRAFTS)]
    print(f"{skill.__name__}: 1 to {DRAFTS} drafts accepted at", *(f"{rate:.1%}" for rate in rates), f"of {len(runs)}")
    assert rates[0] >= 0.7
