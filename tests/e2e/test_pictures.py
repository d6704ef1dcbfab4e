"""Pictures in the terminal, and where a model's vision tower comes from."""

import json
import os
import re
import shutil
import time

import pytest
from built import IN_WINE
from drawing import plain, saved, site
from program import CHECKPOINTS, REPOSITORY
from server_process import HYBRID

ASK = "What colour is this?"
WIDE = f"<img>{REPOSITORY}/tests/data/pictures/wide.png</img>"


@pytest.fixture(autouse=True)
def pictures(qwick):
    for colour in "red", "blue", "yellow":
        (qwick.folder / f"{colour}.jpg").write_bytes(saved(plain(colour, 400, 300), "JPEG"))


@pytest.mark.parametrize("model", [HYBRID, REPOSITORY / "tests/data/exports/mnn-qwen3_5"], ids=["hf", "mnn"])
def test_run_names_the_colour_and_reports_the_towers_speed(qwick, model):
    result = qwick("run", model, f"<img>red.jpg</img>{ASK}", "--temperature", 0)
    assert result.stdout == "It is red.\n"
    assert re.search(r"vision: 0\.11 MP in [\d.]+ s, [\d.]+ MP/s; prefill", result.stderr)


def test_a_chat_takes_pictures_across_turns_and_survives_a_bad_one(qwick):
    (qwick.folder / "a.bmp").write_bytes(saved(plain("red"), "BMP"))
    with site() as web:
        # Wine does not let a test choose the home folder.
        tags = [
            "blue.jpg" if IN_WINE else "~/blue.jpg",
            "gone.png",
            "a.bmp",
            web.url("missing"),
            web.url("to/" + web.url("green")),
        ]
        lines = "".join(f"<img>{tag}</img>{ASK}\n" for tag in tags)
        result = qwick("chat", HYBRID, "--temperature", 0, input=lines + "/stats\n", status=3)
    assert result.stdout == "It is blue.\nIt is green.\n"
    for cause in "gone.png.*No such file", "a.bmp.*is a BMP; save it as", "status 404", "vision: 0.07 MP":
        assert re.search(cause, result.stderr)


def test_a_size_or_the_budget_sets_the_tokens(qwick):
    def tokens(tag, *options):
        [answer] = qwick.answers(HYBRID, f"<img>{tag}</img>{ASK}", "--max-tokens", 1, *options)
        timings = answer["timings"]
        pixels = round(timings["vision_megapixels_per_second"] * timings["vision_seconds"] * 1e6)
        assert max(map(answer["prompt_token_ids"].count, answer["prompt_token_ids"])) == pixels // 1024
        return pixels // 1024

    assert tokens("red.jpg") == 12 * 9
    assert tokens("<hw>280, 420</hw>red.jpg") == 9 * 13
    assert tokens("<hw>64, 96</hw>red.jpg") == 2 * 3
    assert tokens("red.jpg", "--max-pixels", "128x96") == 4 * 3
    assert "1280x720" in qwick.error("run", HYBRID, ASK, "--max-pixels", "5", status=2)


def test_a_picture_is_never_dropped_without_a_word(qwick):
    prompt = f"<img>red.jpg</img>{ASK}"
    assert "reads only text" in qwick.error("run", CHECKPOINTS / "qwen3", prompt, status=5)
    assert "switched off" in qwick.error("run", HYBRID, prompt, "--language-model-only", status=5)
    assert "stay text" in qwick("run", HYBRID, prompt, "--raw", "--max-tokens", 1).stderr


def test_the_tower_survives_conversion(qwick):
    qwick("convert", HYBRID, "-o", "converted")
    assert qwick.answers("converted", f"<img>yellow.jpg</img>{ASK}")[0]["text"] == "It is yellow."


def test_an_mmproj_file_counts_from_when_it_is_put_beside_its_model(qwick):
    model = shutil.copy(CHECKPOINTS / "qwen3_5.gguf", qwick.folder / "model-BF16.gguf")
    mmproj = qwick.folder / "mmproj-F16.gguf"
    assert "put its mmproj file beside" in qwick.error("run", model, WIDE, status=5)

    def reply(tower):
        time.sleep(0.02)  # a file's time is as coarse as the kernel's tick
        shutil.copyfile(CHECKPOINTS / f"mmproj-{tower}-BF16.gguf", mmproj)
        return qwick.answers(model, WIDE, "--max-tokens", 8)[0]["token_ids"]

    shutil.copy(CHECKPOINTS / "mmproj-qwen3_vl-BF16.gguf", mmproj)
    assert "is another model's" in qwick("run", model, WIDE, status=5).stderr
    right = qwick.answers(CHECKPOINTS / "qwen3_5.gguf", WIDE, "--max-tokens", 8)[0]["token_ids"]
    assert reply("qwen3_5_moe") != right
    assert reply("qwen3_5") == right
    converted = qwick.conversions()
    qwick.answers(model, WIDE, "--max-tokens", 1)
    assert qwick.conversions() == converted


def test_two_models_that_are_pulled_into_one_folder_keep_their_own_towers(qwick, hub):
    for name in ("qwen3_5", "qwen3_vl"):
        files = {f"{name}-BF16.gguf": f"{name}.gguf", "mmproj-F16.gguf": f"mmproj-{name}-BF16.gguf"}
        hub.publish(f"maker/{name}", {there: (CHECKPOINTS / here).read_bytes() for there, here in files.items()})
        qwick("pull", f"maker/{name}", "--local-dir", "models")
    for name in ("qwen3_5", "qwen3_vl"):
        [pulled] = qwick.answers(f"models/{name}-BF16.gguf", WIDE, "--max-tokens", 8)
        assert (
            pulled["token_ids"] == qwick.answers(CHECKPOINTS / f"{name}.gguf", WIDE, "--max-tokens", 8)[0]["token_ids"]
        )


def test_a_tower_with_another_models_name_is_taken_with_a_notice(qwick):
    model = shutil.copy(CHECKPOINTS / "qwen3_5.gguf", qwick.folder / "Small-BF16.gguf")
    shutil.copy(CHECKPOINTS / "mmproj-qwen3_5-BF16.gguf", qwick.folder / "mmproj-Big-F16.gguf")
    assert "whose name is not this model's" in qwick("run", model, WIDE, "--max-tokens", 1).stderr


@pytest.mark.parametrize("arguments", [["<img>a.png"], ["<IMG>a.png</IMG>"], ["Hi", "--system", "<img>a.png</img>"]])
def test_a_tag_that_stays_text_is_pointed_out(qwick, arguments):
    assert "text" in qwick("run", CHECKPOINTS / "qwen3_5", *arguments, "--max-tokens", 1).stderr.split("<img>")[1]


def test_a_pulled_gguf_comes_with_its_tower(qwick, hub):
    files = {path.name: path.read_bytes() for path in CHECKPOINTS.glob("*qwen3_5*.gguf")}
    tower = files["mmproj-qwen3_5-BF16.gguf"]
    hub.publish(
        "maker/m", {"Q8_0/m-Q8_0.gguf": files["qwen3_5.gguf"], "mmproj-F16.gguf": tower, "mmproj-F32.gguf": b""}
    )
    assert qwick.answers("maker/m", WIDE, "--max-tokens", 1)[0]["timings"]["vision_seconds"] > 0
    assert sorted(hub.downloads()) == ["Q8_0/m-Q8_0.gguf", "mmproj-F16.gguf"]


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", {"patch_size": 14}, "patch_size"),
        ("config.json", {"num_heads": 0}, "num_heads"),
        ("config.json", {"depth": 3}, "blocks.2"),
        ("preprocessor_config.json", {"image_std": [0.2, 0.2, 0.2]}, "image_std"),
    ],
)
def test_a_tower_that_cannot_be_run_costs_only_the_pictures(qwick, file, change, cause):
    model = shutil.copytree(HYBRID, qwick.folder / "model")
    fields = json.loads((model / file).read_text())
    fields.get("vision_config", fields).update(change)
    (model / file).write_text(json.dumps(fields))
    assert re.search(f"tower is left out.*{cause}", qwick("run", model, "Hello", "--max-tokens", 1).stderr)
    assert "no vision tower" in qwick.error("run", model, WIDE, status=5)


def test_a_conversion_from_before_towers_opens_and_gains_one(qwick):
    model = CHECKPOINTS / "qwen3_vl"
    expected = qwick.answers(model, WIDE, "--max-tokens", 4)[0]["token_ids"]
    [converted] = qwick.conversions()
    old = REPOSITORY / "tests/data/model_files/v1-before-towers.qwick"
    assert "pull or convert the original" in qwick.error("run", old, WIDE, status=5)
    shutil.copyfile(old, converted)
    assert qwick.answers(model, WIDE, "--max-tokens", 4)[0]["token_ids"] == expected
    assert os.path.getsize(converted) > os.path.getsize(old)
