"""What a request takes from the cache, and that it never changes the answer."""

import stat
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from program import OTHER_USERS
from server_process import HYBRID, Serve, Server, assistant, ledger, system, user
from server_replies import Answer

SLACK = 32  # tokens of a template's own
FIELDS = {"max_tokens": 40, "logprobs": True, "think": False}
Messages = list[dict[str, Any]]


def ask(server: Server, messages: Messages, **fields: Any) -> Answer:
    """Also checks the reported reuse against what the engine really computed."""
    before = server.metric("qwick:prefilled_tokens_total")
    answer = server.chat(messages, **(FIELDS | fields))
    assert server.metric("qwick:prefilled_tokens_total") - before == answer.computed
    return answer


def cold(server: Server, messages: Messages, **fields: Any) -> Answer:
    answer = server.chat(messages, cache_salt=uuid.uuid4().hex, **(FIELDS | fields))
    assert answer.cached == 0
    return answer


def common_length(one: list[int], other: list[int]) -> int:
    return next((i for i, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(one))


def test_turns_regeneration_and_edits_compute_only_what_is_new(serve: Serve, long_model: Path) -> None:
    server = serve(long_model)
    messages: Messages = [system(ledger(60))]
    answers: list[Answer] = []
    for turn in range(5):
        question = f"What is in crate {turn * 7}?"
        messages += [assistant(answers[-1].text)] if answers else []
        messages.append(user(question))
        answers.append(ask(server, messages))
        assert answers[-1] == cold(server, messages)
        if turn > 0:
            assert answers[-1].computed <= len(server.tokens(answers[-2].text + question)) + SLACK
        ask(server, [user(f"Give chat {turn} a title.")])

    again = ask(server, messages)
    assert again == answers[-1] and again.computed <= SLACK

    edited = [*messages[:5], user("Which crate is empty?")]
    answer = ask(server, edited)
    assert answer == cold(server, edited) == serve(long_model).chat(edited, **FIELDS)
    assert answer.computed <= len(server.tokens("Which crate is empty?")) + SLACK
    shared = common_length(answer.prompt_token_ids, answers[2].prompt_token_ids)
    assert "miss: new" in server.log_line(answers[0])
    assert f"miss: diverged at token {shared})" in server.log_line(answer)


@pytest.mark.parametrize("think", [False, True])
def test_after_a_pause_a_follow_up_does_not_read_the_last_reply(serve: Serve, long_model: Path, think: bool) -> None:
    server = serve(long_model)
    letter = server.tokens("x")[0]
    long_reply = {"think": think, "thinking_budget": 20, "max_tokens": 250, "logit_bias": {letter: 100}}
    messages = [system(ledger(20)), user("Tell me more.")]
    for _ in range(2):
        reply = ask(server, messages, **long_reply)
        assert len(reply.text) > 150
        server.await_idle()
        messages += [assistant(reply.text), user("Go on.")]
    follow_up = ask(server, messages, **long_reply)
    assert follow_up.computed <= len(server.tokens("Go on.")) + SLACK
    assert follow_up == cold(server, messages, **long_reply)


def test_a_late_system_message_leaves_the_earlier_turns_cached(serve: Serve, long_model: Path) -> None:
    server = serve(long_model)
    messages = [system(ledger(30)), user("What is in crate 3?")]
    first = ask(server, messages)
    second = ask(server, [*messages, assistant(first.text), system("End every reply with OVER."), user("And 4?")])
    assert second.cached >= first.usage.prompt_tokens - SLACK


def test_choices_share_one_prefill(serve: Serve, long_model: Path) -> None:
    server = serve(long_model)
    choices = server.choices(ledger(60), n=4, **FIELDS)
    assert server.metric("qwick:prefilled_tokens_total") <= choices[0].usage.prompt_tokens + 3 * SLACK


def test_chats_at_once_keep_to_themselves(server: Server) -> None:
    goods = "figs nuts eggs pens hats maps keys cups".split()
    chats = [[user(f"Ann has {each}."), assistant("Noted."), user("What does Ann have?")] for each in goods]
    with ThreadPoolExecutor(len(chats)) as pool:
        answers = list(pool.map(lambda chat: server.chat(chat, stream=True, **FIELDS), chats))
    assert [answer.text for answer in answers] == [f"Ann has {each}." for each in goods]
    assert answers == [cold(server, chat) for chat in chats]


def test_short_of_memory_requests_are_preempted_and_prompts_evicted(serve: Serve, long_model: Path) -> None:
    server = serve(long_model, "--cache-memory", "1M", "--max-model-len", 1024)
    prompts = [ledger(10, first=100 * i) for i in range(1, 9)]
    fields = {"max_tokens": 500, "ignore_eos": True, "temperature": 0, "logprobs": 0}
    together = server.ok("/v1/completions", {"prompt": prompts} | fields)["choices"]
    assert server.metric("vllm:num_preemptions_total") > 0
    assert server.metric("qwick:cache_used_bytes") <= server.metric("qwick:cache_capacity_bytes") <= 1 << 20
    for prompt, choice in zip(prompts, together, strict=True):
        [alone] = server.ok("/v1/completions", {"prompt": prompt} | fields)["choices"]
        assert alone["logprobs"] == choice["logprobs"]
    server.await_log(r"miss: evicted up to token \d+")


@pytest.mark.parametrize("change", ["none", "damage", "quantisation"])
def test_the_cache_outlives_a_restart_unless_it_is_unfit(
    serve: Serve, long_model: Path, tmp_path: Path, change: str
) -> None:
    folder = tmp_path / "kept"
    messages = [system(ledger(100)), user("What is in crate 12?")]
    before = serve(long_model, "--cache-dir", folder)
    first = ask(before, messages)
    before.stop()
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files and not any(stat.S_IMODE(path.stat().st_mode) & OTHER_USERS for path in [folder, *files])

    for path in files if change == "damage" else []:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    after = serve(long_model, "--cache-dir", folder, "--quant", "q8" if change == "quantisation" else "q4")
    messages += [assistant(first.text), user("And in crate 40?")]
    second = ask(after, messages)
    assert second == cold(after, messages)
    if change == "none":
        assert second.cached >= 0.95 * first.usage.prompt_tokens
    else:
        assert second.cached == 0 and "discard" in after.log


def test_the_folder_keeps_to_its_size(serve: Serve, tmp_path: Path) -> None:
    server = serve(HYBRID, "--cache-dir", "kept", "--cache-dir-size", "600K")
    for i in range(10):
        ask(server, [user(ledger(20, first=100 * i))])
    server.stop()
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "kept").rglob("*") if path.is_file()) <= 600 << 10
