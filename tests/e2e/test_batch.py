"""qwick batch."""

import json
import signal

import pytest
from built import IN_WINE
from model_folders import with_stored_head
from program import PATIENCE, REPOSITORY
from server_process import CHAT, HYBRID, eventually, ledger, user

FIRST_RELEASE = (REPOSITORY / "tests/data/batch-output-1.jsonl").read_text().strip()
ANIMALS = ["owl", "cat", "yak", "bee"]
COMMAND = ("batch", "-i", "in.jsonl", "-o", "out.jsonl", "-t", 1, "--served-model-name", "tiny", "--model")


def line(custom_id, text="Ann has figs.", **fields):
    body = {"model": "tiny", "messages": [user(text)], "temperature": 0} | fields
    return json.dumps({"custom_id": custom_id, "method": "POST", "url": CHAT, "body": body}, ensure_ascii=False)


@pytest.fixture
def output(qwick):
    return qwick.folder / "out.jsonl"


def read(output):
    return [json.loads(text) for text in output.read_bytes().splitlines()]


def write(qwick, lines):
    (qwick.folder / "in.jsonl").write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())


def run(qwick, lines, *options):
    write(qwick, lines)
    log = qwick(*COMMAND, HYBRID, *options).stderr
    return read(qwick.folder / "out.jsonl"), log


def content(result):
    return result["response"]["body"]["choices"][0]["message"]["content"]


def test_results_are_in_the_order_of_the_requests(qwick):
    lists = [" ".join(ANIMALS[i % 4 :] + ANIMALS[: i % 4]) for i in range(30)]
    lines = [
        line("long", max_tokens=300, ignore_eos=True),
        *(line(f"r{i}", f"Copy: {s}.") for i, s in enumerate(lists)),
    ]
    completion = {"custom_id": "raw", "method": "POST", "url": "/v1/completions", "body": {"prompt": "Ann"}}
    results, log = run(qwick, [*lines, lines[1], json.dumps(completion)])
    assert [result["custom_id"] for result in results] == ["long", *(f"r{i}" for i in range(30)), "r0", "raw"]
    assert [content(result) for result in results[1:31]] == [f"Here: {each}." for each in lists]
    assert results[-1]["response"]["body"]["object"] == "text_completion"
    assert all(result["error"] is None and result["response"]["status_code"] == 200 for result in results)
    assert len({result["id"] for result in results}) == 33
    assert log.endswith("33 of 33 requests answered, 0 failed\n")
    assert sorted(path.name for path in qwick.folder.glob("out*")) == ["out.jsonl"]


def test_a_bad_line_gets_its_own_error_and_the_rest_go_on(qwick):
    bad = [
        (b'{"custom_id": "cut', None, 400, "JSON"),
        (b"[1]", None, 400, "object"),
        (b"[" * 100 + b"]" * 100, None, 400, "nests"),
        (line("latin", "é").encode("latin-1"), None, 400, "UTF-8"),
        (line("huge", "x" * 300_000).encode(), None, 400, "--max-body-size"),
        (line(None).encode(), None, 400, "custom_id"),
        (line("get").replace("POST", "GET").encode(), "get", 400, "method"),
        (b'{"custom_id": "bare", "url": "/v1/completions"}', "bare", 400, "body"),
        (line("image").replace(CHAT, "/v1/images/generations").encode(), "image", 404, "url"),
        (line("other", model="gpt").encode(), "other", 404, '"tiny"'),
        (line("hot", temperature=-1).encode(), "hot", 400, "temperature"),
        (line("stream", stream=True).encode(), "stream", 400, "stream"),
        (line("long", ledger(400)).encode(), "long", 400, "context"),
    ]
    text = b"\n".join([line("first").encode(), *(each[0] for each in bad), line("last").encode()])
    (first, *failures, last), log = run(qwick, text, "--max-body-size", "256K")
    assert content(first) == content(last) == "Noted."
    for number, (result, (_, custom_id, status, cause)) in enumerate(zip(failures, bad, strict=True), start=2):
        assert (result["custom_id"], result["response"]["status_code"]) == (custom_id, status)
        assert result["error"]["message"].startswith(f"line {number}: ") and cause in result["error"]["message"]
    assert "2 of 15 requests answered, 13 failed" in log


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n"), ("utf-8", " \r")])
def test_files_as_editors_save_them(qwick, encoding, end):
    results, _ = run(qwick, end.join([line("甲"), line("b"), ""]).encode(encoding))
    assert [(result["custom_id"], content(result)) for result in results] == [("甲", "Noted."), ("b", "Noted.")]


@pytest.mark.parametrize("ending, status", [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interrupted_run_resumes_with_no_line_lost_or_doubled(qwick, output, slow_model, ending, status):
    # The second outlasts the test, until its limit comes from the command line.
    lines = [line(f"r{i}", max_tokens=2) if i != 1 else line("r1", ignore_eos=True) for i in range(6)]
    write(qwick, [*lines[:4], "bad", *lines[4:]])
    process = qwick.start(*COMMAND, *slow_model)
    eventually(lambda: output.exists() and output.read_bytes().count(b"\n") == 5)
    process.send_signal(ending)
    assert process.wait(PATIENCE) == status
    *kept, torn = output.read_bytes().splitlines(keepends=True)
    output.write_bytes(b"".join(kept) + torn[: len(torn) // 2])

    assert "holds 4 of the 7" in qwick(*COMMAND, *slow_model, "--max-tokens", 2).stderr
    assert [result["custom_id"] for result in read(output)] == ["r0", "r1", "r2", "r3", None, "r4", "r5"]
    assert set(kept) < set(output.read_bytes().splitlines(keepends=True))


def test_a_rerun_computes_only_what_was_added_or_has_failed(qwick):
    (kept, _), _ = run(qwick, [line("a"), line("b", top_p=7)])
    results, _ = run(qwick, [line("new"), line("a"), line("b")])
    assert results[1] == kept
    assert [content(result) for result in results] == ["Noted."] * 3


def test_lines_that_a_power_cut_has_zeroed_are_answered_again(qwick, output):
    lines = [line(name) for name in "abcd"]
    run(qwick, lines)
    whole = output.read_bytes()
    first, third = whole.index(b"\n"), whole.index(b"\n", whole.index(b'"c"'))
    output.write_bytes(whole[: first - 9] + bytes(99) + whole[first + 90 : third + 1] + bytes(50))
    results, log = run(qwick, lines)
    assert [(result["custom_id"], content(result)) for result in results] == [(name, "Noted.") for name in "abcd"]
    assert "holds 1 of the 4" in log


def test_an_output_that_holds_anything_else_is_left_alone(qwick, output):
    run(qwick, [line("a"), line("b")])
    write(qwick, [line("a")])
    for held, cause in [
        (output.read_bytes(), "not in this input"),
        (b"my notes", "not written by"),
        (b"x\n", "line 1"),
    ]:
        output.write_bytes(held)
        assert cause in qwick.error(*COMMAND, HYBRID, status=2)
        assert output.read_bytes() == held
    qwick.error(*COMMAND, "./absent", "--overwrite", status=3)
    assert output.read_bytes() == held
    assert len(run(qwick, [line("a")], "--overwrite")[0]) == 1
    assert "not the input" in qwick.error(
        "batch", HYBRID, "-i", "in.jsonl", "-o", "./in.jsonl", "--overwrite", status=2
    )


@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_pipes_and_the_name_that_vllm_has(qwick, target):
    with (qwick.folder / "both").open("w") as file:
        arguments = ("run-batch", "-i", "-", "-o", target, "--model", HYBRID)
        qwick(*arguments, input=line("a", model=str(HYBRID)), stdout=file, stderr=file)
    result, summary = (qwick.folder / "both").read_text().splitlines()
    assert content(json.loads(result)) == "Noted." and "1 of 1" in summary


def test_a_full_disk_is_an_error(qwick):
    write(qwick, [line("a")])
    assert "write" in qwick.error(*COMMAND, HYBRID, "-o", "/dev/full", status=8)


def test_following_the_advice_after_an_interrupted_overwrite_loses_no_answer(qwick, output, slow_model):
    write(qwick, [line(f"r{i}", max_tokens=2) if i != 1 else line("r1", ignore_eos=True) for i in range(6)])
    output.write_text("an older output\n")
    output.chmod(0o600)
    process = qwick.start(*COMMAND, *slow_model, "--overwrite")
    eventually(lambda: output.exists() and output.read_bytes().count(b"\n") == 5)
    process.send_signal(signal.SIGINT)
    assert b"again without --overwrite" in process.communicate()[1]
    assert output.with_suffix(".jsonl.overwritten").read_text() == "an older output\n"
    kept = output.read_text().splitlines()
    notices = qwick(*COMMAND, *slow_model, "--max-tokens", 2).stderr
    assert "5 earlier answers were made with other options" in notices and "--overwrite" not in notices
    assert set(kept) < set(output.read_text().splitlines())
    assert output.stat().st_mode & 0o777 == (0o770 if IN_WINE else 0o600)  # as wine shows the owner's rights
    assert not output.with_suffix(".jsonl.overwritten").exists()


def test_an_overwrite_in_which_requests_fail_keeps_the_old_output(qwick, output):
    run(qwick, [line("a")])
    old = output.read_text()
    assert "is kept as" in qwick(*COMMAND, HYBRID, "--overwrite", "--max-model-len", 4).stderr
    assert output.with_suffix(".jsonl.overwritten").read_text() == old != output.read_text()


def test_other_weights_under_the_same_name_are_named(qwick, tmp_path):
    model = with_stored_head(tmp_path, "model", swapped=False)
    for names, is_new_model in [("a", False), ("ab", False), ("abc", True)]:
        if is_new_model:
            model.rename(tmp_path / "old")
            with_stored_head(tmp_path, "model", swapped=True)
        write(qwick, [line(name) for name in names])
        assert ("2 earlier answers were made with other weights" in qwick(*COMMAND, model).stderr) == is_new_model


def test_other_options_are_not_passed_over_by_a_finished_batch(qwick):
    run(qwick, [line("a")])
    run(qwick, [line("a")], "--max-num-seqs", 2)
    error = qwick.error(*COMMAND, HYBRID, "--system", "Be brief.", status=2)
    assert "other options" in error and "--overwrite" not in error


def test_an_output_of_the_first_release_is_resumed(qwick, output):
    write(qwick, [line("a"), line("b")])
    (qwick.folder / "tiny").symlink_to(HYBRID)
    output.write_text(FIRST_RELEASE + "\n")
    assert "holds 1 of the 2" in qwick(*COMMAND, "tiny", "--seed", 1).stderr
    assert output.read_text().startswith(FIRST_RELEASE) and len(read(output)) == 2


def test_a_file_in_another_encoding(qwick):
    data = line("中文").encode("gb18030")
    assert "--encoding" in run(qwick, data)[0][0]["error"]["message"]
    assert run(qwick, data, "--encoding", "GB18030")[0][0]["custom_id"] == "中文"
