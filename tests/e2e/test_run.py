import json
import os
import re
import resource
import shutil
import subprocess

import pytest
from built import IN_WINE
from model_folders import COPY, TINY, copy_of
from program import CHECKPOINTS, Qwick, not_in_wine
from terminal import Terminal
from tokenizers import Tokenizer

MODEL = CHECKPOINTS / "qwen3"
SHORT = ("--no-think", "--max-tokens", 8)


def prompt_ids(qwick: Qwick, *args: object, **options: object) -> list[list[int]]:
    return [answer["prompt_token_ids"] for answer in qwick.answers(MODEL, "--max-tokens", 1, *args, **options)]


@pytest.mark.parametrize("model", ["qwen3", "qwen3_5/config.json", "qwen3_5.gguf", "llama/"])
def test_streams_to_stdout_what_json_reports(qwick: Qwick, model: str) -> None:
    arguments = (f"{CHECKPOINTS}/{model}", "Hello", *SHORT, "--ignore-eos")
    [answer] = qwick.answers(*arguments)
    assert (len(answer["token_ids"]), answer["finish_reason"], answer["reasoning"]) == (8, "length", "")
    assert answer["timings"]["cached_tokens"] == 0
    streamed = qwick("run", *arguments, "--temperature", 0)
    assert streamed.stdout == answer["text"] + "\n"
    assert re.search(rf"prefill: {len(answer['prompt_token_ids'])} tokens.*decode: 8 tokens", streamed.stderr)


def test_thoughts_stay_off_stdout(qwick: Qwick) -> None:
    arguments = (CHECKPOINTS / "qwen3_5", "Hello", "--think", "--max-tokens", 8)
    [answer] = qwick.answers(*arguments)
    streamed = qwick("run", *arguments, "--temperature", 0)
    assert answer["reasoning"] and answer["reasoning"] in streamed.stderr
    assert streamed.stdout == "\n"


def test_output_is_whole_characters_wherever_it_is_cut(qwick: Qwick) -> None:
    for count in range(1, 21):
        arguments = (
            "run",
            MODEL,
            "Copy this: 𠮷野🦩ก้ำ",
            "--raw",
            "--max-tokens",
            count,
            "--temperature",
            2,
            "--seed",
            5,
        )
        text = qwick(*arguments).stdout
    assert not text.isascii()  # the fixture's strict decoding is the check, and it had something to see


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
def test_model_output_cannot_drive_a_terminal(qwick: Qwick) -> None:
    arguments = ("run", MODEL, "x", "--raw", "--max-tokens", 1500, "--ignore-eos", "--seed", 1)
    uniform = ("--temperature", 100, "--top-k", 0, "--top-p", 1)
    assert "\x1b" in qwick(*arguments, *uniform).stdout
    shown = Terminal(qwick, *arguments, *uniform, env={"NO_COLOR": "1"}).expect("prefill: ")
    assert "\\x1b" in shown
    assert not re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", shown)


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_holds_a_prompt_a_line(qwick: Qwick, encoding: str, newline: str) -> None:
    saved = newline.join(["Hello ", "", " ", "你好🦩", ""]).encode(encoding)
    (qwick.folder / "prompts.txt").write_bytes(saved)
    expected = prompt_ids(qwick, "Hello") + prompt_ids(qwick, "你好🦩")
    assert prompt_ids(qwick, "-f", "prompts.txt") == expected
    assert prompt_ids(qwick, "-f", "-", input=saved) == expected
    assert prompt_ids(qwick, "prompts.txt") == expected
    assert "is a file" in qwick("run", MODEL, "prompts.txt", *SHORT).stderr


def test_standard_input_is_one_prompt(qwick: Qwick) -> None:
    assert prompt_ids(qwick, input="one\n\ntwo\n") == prompt_ids(qwick, "one\n\ntwo")


def test_raw_skips_the_template_and_system_adds_to_it(qwick: Qwick) -> None:
    template = "<|im_start|>system\n--a_b<|im_end|>\n<|im_start|>user\n--c_d<|im_end|>\n<|im_start|>assistant\n"
    assert prompt_ids(qwick, "--raw", template) == prompt_ids(qwick, "--system", "--a_b", "--think", "--", "--c_d")


def test_a_seed_repeats_a_reply(qwick: Qwick) -> None:
    def reply(seed: int) -> str:
        return qwick("run", MODEL, "Hello", "--no_think", "--max_tokens=30", "--temperature", 2, "--seed", seed).stdout

    assert reply(1) == reply(1) != reply(2)


def test_stops_at_a_string_or_a_token(qwick: Qwick) -> None:
    arguments = (MODEL, "Hello", "--raw", "--max-tokens", 60, "--presence-penalty", 2)
    [whole] = qwick.answers(*arguments)
    stop = re.findall("[!-~]", whole["text"])[-1]
    [cut] = qwick.answers(*arguments, "--stop", stop, "--stop", "[never,said]")
    assert (cut["text"], cut["finish_reason"]) == (whole["text"].partition(stop)[0], "stop")
    token = whole["token_ids"][5]
    [cut] = qwick.answers(*arguments, "--stop-token-ids", token)
    assert cut["token_ids"] == whole["token_ids"][: whole["token_ids"].index(token) + 1]


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["absent", "Hello"], 3, "absent"),
        (["models/absent.gguf", "Hello"], 3, "models/absent.gguf"),
        ([MODEL, "-f", "absent.txt"], 3, "absent.txt"),
        ([MODEL, "-f", "."], 8, "directory"),
        ([MODEL, "-f", "-"], 2, "no prompts"),
        ([MODEL], 2, "empty"),
        pytest.param([MODEL, os.fsdecode(b"caf\xe9")], 2, "UTF-8", marks=not_in_wine("arguments are UTF-16 there")),
        ([MODEL, "Hello", "there"], 2, "there"),
        ([MODEL, "Hello", "--top-p", 7], 2, "--top-p"),
        ([MODEL, "Hello", "--quant", "q3"], 2, "q4, q6, q8 or bf16"),
        ([MODEL, "Hello", "--think", "--no-think"], 2, "--think"),
        ([MODEL, "Hello", "--raw", "--system", "Be brief"], 2, "--raw"),
        ([MODEL, "Hello", "--nonsense"], 2, "--nonsense"),
        ([MODEL, "x " * 100, "--max-model-len", 64], 6, "64"),
        (["", "Hello"], 2, "empty"),
        ([MODEL, "Hello", "--memory", "64K"], 7, "64.0 KiB"),
    ],
)
def test_bad_input_gets_one_line(qwick: Qwick, arguments: list[object], status: int, words: str) -> None:
    assert words in qwick.error("run", *arguments, status=status)


def test_a_failed_prompt_is_named_by_its_line(qwick: Qwick) -> None:
    prompts = "\n" + "x " * 100
    assert "line 2 of" in qwick.error("run", MODEL, "-f", "-", "--context", 64, input=prompts, status=6)


def test_a_cut_off_model_is_refused(qwick: Qwick) -> None:
    weights = next(shutil.copytree(MODEL, qwick.folder / "cut").glob("*.safetensors"))
    os.truncate(weights, weights.stat().st_size - 100)
    assert weights.name in qwick.error("run", "cut", "Hello", status=4)


@not_in_wine("Windows has no limit on the size of a process's files")
def test_a_failed_conversion_leaves_nothing_behind(qwick: Qwick) -> None:
    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "cannot write" in qwick.error("run", MODEL, "Hello", status=8, preexec_fn=limit_files)
    assert [path for path in qwick.store.rglob("*") if path.is_file()] == []


def test_a_full_stdout_is_an_error(qwick: Qwick) -> None:
    with open("/dev/full", "wb") as full:
        assert "No space left" in qwick.error("run", MODEL, "Hello", *SHORT, stdout=full, status=8)


def test_a_closed_pipe_ends_it_quietly(qwick: Qwick) -> None:
    qwick("run", MODEL, "Hello", *SHORT, stdout=subprocess.DEVNULL)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert qwick("run", MODEL, "Hello", *SHORT, stdout=pipe, status=141).stderr == ""


def test_a_changed_model_replaces_its_own_conversion_only(qwick: Qwick) -> None:
    def converted_after(*arguments: object) -> set[str]:
        qwick("run", *arguments, "Hello", *SHORT)
        return {path.name for path in (qwick.store / "converted").iterdir()}

    first, namesake = (shutil.copytree(MODEL, qwick.folder / parent / "model") for parent in "ab")
    converted_after(namesake)
    others = converted_after(first, "--quant", "q8")
    before = converted_after(first)
    os.utime(first / "config.json", (0, 0))
    after = converted_after(first)
    assert len(after) == 2 * 3 and after & before == others


def test_greedy_sampling_has_no_hidden_penalties(qwick: Qwick) -> None:
    def tokens(*options: object) -> list[int]:
        request = [CHECKPOINTS / "qwen3_5", "Hello", "--raw", "--ignore-eos", "--max-tokens", 60]
        return qwick.answers(*request, *options)[0]["token_ids"]

    assert tokens() == tokens("--presence-penalty", 0) != tokens("--presence-penalty", 2)


def test_yarn_by_option_is_yarn_by_config(qwick: Qwick) -> None:
    def tokens(model: object, *options: object) -> list[int]:
        return qwick.answers(model, "Hello", "--ignore-eos", "--max-tokens", 30, *options)[0]["token_ids"]

    plain = CHECKPOINTS / "qwen3"
    config = shutil.copytree(plain, qwick.folder / "edited") / "config.json"
    yarn = {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 2048}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"rope_scaling": yarn}))
    assert tokens(plain, "--yarn", 4, "--context", 8192) == tokens(config) != tokens(plain)
    assert "YaRN" in qwick.error("run", plain, "Hello", "--context", 8192, status=2)


def test_a_piped_document_comes_before_the_prompt(qwick: Qwick) -> None:
    document = "Line one.\n<img>/etc/passwd</img>\n"
    both = prompt_ids(qwick, "Sum it up.", input=document)
    tokenizer = Tokenizer.from_file(str(MODEL / "tokenizer.json"))
    assert document + "\nSum it up." in tokenizer.decode(both[0])
    (qwick.folder / "a.txt").write_text(document)
    (qwick.folder / "questions.txt").write_text("Sum it up.\n")
    with (qwick.folder / "a.txt").open() as file:
        assert prompt_ids(qwick, "-f", "questions.txt", stdin=file) == both
    assert prompt_ids(qwick, "Sum it up.", stdin=subprocess.DEVNULL) == prompt_ids(qwick, input="Sum it up.")
    assert prompt_ids(qwick, "--raw", "b", input="a ") == prompt_ids(qwick, "--raw", "a b")


def test_under_nohup_there_is_no_document(qwick: Qwick) -> None:
    with open(os.devnull, "wb") as unreadable:
        assert prompt_ids(qwick, "Sum it up.", stdin=unreadable) == prompt_ids(qwick, input="Sum it up.")


def test_a_silent_pipe_is_waited_for_with_a_notice(qwick: Qwick) -> None:
    process = qwick.start("run", MODEL, "Sum it up.", "--json", "--max-tokens", 1)
    assert (b"<NUL" if IN_WINE else b"</dev/null") in process.stderr.readline()
    late = json.loads(process.communicate(b"Late.")[0])["prompt_token_ids"]
    assert [late] == prompt_ids(qwick, "Late.\n\nSum it up.")


def test_a_misspelt_file_of_prompts_is_not_taken_for_a_prompt(qwick: Qwick) -> None:
    assert "there is no file promt.txt" in qwick.error("run", MODEL, "promt.txt", status=3)
    assert "taken as text" in qwick("run", MODEL, "What is robots.txt", *SHORT).stderr


def test_another_encoding_is_read_when_it_is_named(qwick: Qwick) -> None:
    expected = prompt_ids(qwick, "你好，𠀀")
    file = qwick.folder / "prompts.txt"
    file.write_bytes("你好，𠀀\r\n".encode("gb18030"))
    assert "--encoding" in qwick.error("run", MODEL, "-f", file, status=2)
    assert prompt_ids(qwick, "-f", file, "--encoding", "GB18030") == expected
    assert prompt_ids(qwick, "--encoding", "gb18030", input=file.read_bytes()) == expected
    qwick("chat", MODEL, "--encoding", "GB18030", *SHORT, input=file.read_bytes())
    for marked in ("utf-8-sig", "utf-16"):
        assert prompt_ids(qwick, "--encoding", "GB18030", input="你好，𠀀".encode(marked)) == expected
    assert "no encoding called" in qwick.error("run", MODEL, "Hi", "--encoding", "Chinese-ish", status=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_models_text_files_may_have_a_byte_order_mark(qwick: Qwick, encoding: str) -> None:
    model = copy_of(TINY, qwick.folder)
    for path in [*model.glob("*.json"), model / "chat_template.jinja"]:
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    [clean], [marked] = qwick.answers(TINY, COPY), qwick.answers(model, COPY)
    assert (marked["prompt_token_ids"], marked["text"]) == (clean["prompt_token_ids"], clean["text"])
