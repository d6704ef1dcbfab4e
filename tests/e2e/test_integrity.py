"""Damaged or changed weights never give a reply."""

import os
import shutil

import pytest
from model_folders import COPIED, COPY, SWAPPED, TINY, copy_of, overwrite, with_stored_head
from program import CHECKPOINTS, REPOSITORY
from server_process import CHAT, user

WITHOUT_CHECKSUMS = sorted((REPOSITORY / "tests/data/model_files").glob("*.qwick"))[0]


def reply(qwick, model):
    return qwick.answers(model, COPY)[0]["text"]


def converted(qwick, model, name="out"):
    qwick("convert", model, "-o", name)
    return qwick.folder / name / "model.qwick"


def keeping_its_time(path, change):
    before = path.stat()
    change()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def zero_weights(path):
    keeping_its_time(path, lambda: overwrite(path, path.stat().st_size // 2, bytes(65536)))


def bytes_read(server):
    with open(f"/proc/{server.process.pid}/io") as counters:
        return int(counters.readline().split()[1])


def test_zeroed_weights_fail_a_start_and_verify_and_nobody_is_told_to_delete_the_file(qwick):
    file = converted(qwick, TINY)
    assert reply(qwick, file) == COPIED
    assert "all the weights match" in qwick("verify", file).stdout
    zero_weights(file)
    for command in (["run", file, COPY], ["verify", file]):
        error = qwick.error(*command, status=4)
        assert "fail their checksum" in error and "delete" not in error


def test_verify_reports_and_mends_a_damaged_conversion_in_the_store(qwick):
    assert reply(qwick, TINY) == COPIED
    [file] = qwick.conversions()
    zero_weights(file)
    assert "fail their checksum; it has now been converted again" in qwick("verify", TINY, status=1).stdout
    qwick("verify", TINY)


def test_an_unchanged_file_is_not_read_again_at_a_start(qwick, serve):
    file = converted(qwick, TINY)
    first, second = (bytes_read(serve(file)) for _ in range(2))
    assert first - second > 0.8 * file.stat().st_size
    assert qwick("list", "--json").stdout.strip() == "[]"


def test_a_file_from_before_there_were_checksums_runs_and_verify_says_so(qwick):
    qwick("run", WITHOUT_CHECKSUMS, "--raw", "a", "--max-tokens", 1)
    report = qwick.start("verify", WITHOUT_CHECKSUMS).communicate()[0].decode()
    assert "this file has none" in report


@pytest.mark.parametrize("change", ["another model", "cut short", "in place"])
def test_a_served_file_that_is_written_to_gives_no_reply_and_fails_health(qwick, serve, change):
    file, other = converted(qwick, TINY), converted(qwick, CHECKPOINTS / "qwen3", "other")
    server = serve(file)
    assert server.chat(COPY).text == COPIED
    if change == "in place":
        zero_weights(file)
    else:
        shutil.copyfile(other, file) if change == "another model" else os.truncate(file, 4096)
        assert server.request("/health").json()["status"] == "model_file_changed"
    for _ in range(2):
        assert (
            "was written to while it was in use" in server.request(CHAT, {"messages": [user("Hi")]}).error(500).message
        )
    assert server.request("/health").status == 503
    server.await_log("model.qwick was written to")
    server.stop()


def test_a_file_that_is_cut_short_in_mid_reply_ends_the_reply_and_not_the_server(qwick, serve, slow_model):
    server = serve(file := converted(qwick, slow_model[0]), *slow_model[1:])
    stream = server.client.chat.completions.create(
        model="", messages=[user("Hi")], stream=True, extra_body={"ignore_eos": True}
    )
    next(chunk for chunk in stream if chunk.choices[0].delta.content)
    os.truncate(file, 0)
    with pytest.raises(Exception, match="was written to"):
        list(stream)
    server.stop()


def test_a_served_file_may_be_replaced_touched_or_have_its_mode_changed(qwick, serve):
    server = serve(file := converted(qwick, TINY))
    file.chmod(0o400)
    assert server.chat(COPY).text == COPIED
    file.touch()
    assert server.chat(COPY).text == COPIED
    converted(qwick, CHECKPOINTS / "qwen3")
    assert server.chat("Copy: cat.").text == "Here: cat."
    assert server.request("/health").status == 200


def test_other_weights_of_the_same_path_size_and_time_run(qwick, tmp_path):
    model, other = (with_stored_head(tmp_path, name, swapped=name == "other") for name in ("model", "other"))
    assert reply(qwick, model) == COPIED
    [weights] = model.glob("*.safetensors")
    keeping_its_time(weights, lambda: shutil.copyfile(other / weights.name, weights))
    assert reply(qwick, model) == SWAPPED


def test_the_same_weights_in_new_files_are_not_converted_again(qwick, tmp_path):
    model = copy_of(TINY, tmp_path)
    reply(qwick, model)
    before = qwick.conversions()
    shutil.rmtree(model)
    copy_of(TINY, tmp_path)
    assert reply(qwick, model) == COPIED
    assert qwick.conversions() == before


def test_a_stored_head_that_differs_from_tied_embeddings_is_used_with_a_notice(qwick, tmp_path):
    for swapped, text in [(True, SWAPPED), (False, COPIED)]:
        result = qwick("run", with_stored_head(tmp_path, str(swapped), swapped=swapped), COPY, "--temperature", 0)
        assert result.stdout == text + "\n"
        assert ("lm_head.weight differs" in result.stderr) == swapped
