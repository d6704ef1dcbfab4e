"""The Messages API, through the official client."""

import base64
import json

import anthropic
import pytest
from drawing import plain, saved
from program import PATIENCE
from sample_tools import FUNCTIONS, ROUNDS
from server_process import HYBRID, assistant, ledger, user

TOOLS = [{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in FUNCTIONS]
GREEDY = {"model": "a-name-of-the-clients-own", "max_tokens": 200, "extra_body": {"temperature": 0}}
THINKING = {"type": "enabled", "budget_tokens": 1024}


def messages_of(server, key="any"):
    transport = anthropic.DefaultHttpxClient(trust_env=False)
    url = f"http://127.0.0.1:{server.port}"
    return anthropic.Anthropic(
        base_url=url, api_key=key, max_retries=0, timeout=PATIENCE, http_client=transport
    ).messages


def text(words):
    return {"type": "text", "text": words}


def prompt_tokens(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


@pytest.mark.parametrize("thinking", [anthropic.omit, THINKING], ids=["plain", "thinking"])
def test_a_streamed_tool_loop_hits_the_cache(serve, thinking):
    server = serve(HYBRID)
    api, history, replies = messages_of(server), [], []

    def step(content):
        history.append(user(content))
        with api.stream(messages=history, tools=TOOLS, thinking=thinking, **GREEDY) as stream:
            replies.append(stream.get_final_message())
        count = api.count_tokens(model="any", messages=history, tools=TOOLS, thinking=thinking)
        assert count.input_tokens == prompt_tokens(replies[-1])
        assert (replies[-1].content[0].type == "thinking") == (thinking == THINKING)
        history.append(assistant(replies[-1].content))
        return replies[-1].content[-1], replies[-1].stop_reason

    for question, call, outcome, reply in ROUNDS[:2]:
        use, reason = step(question)
        assert ((use.name, use.input), reason) == (call, "tool_use")
        answer, reason = step([{"type": "tool_result", "tool_use_id": use.id, "content": [text(outcome)]}])
        assert (answer.text, reason) == (reply, "end_turn")
    assert all(reply.usage.cache_read_input_tokens > 0.9 * prompt_tokens(replies[0]) for reply in replies[1:])
    assert "unknown fields" not in server.log


def test_a_whole_message_is_well_formed_and_equals_the_streamed_one(server):
    api, fields = messages_of(server), {"messages": [user(ROUNDS[1][0])], "tools": TOOLS, "thinking": THINKING} | GREEDY
    whole = anthropic.types.Message.model_validate(
        api.with_raw_response.create(**fields).http_response.json(), extra="forbid"
    )
    with api.stream(**fields) as stream:
        streamed = stream.get_final_message()
    assert whole.model == GREEDY["model"] and whole.content[0].thinking == "I need add."
    assert [b.model_dump(exclude={"id"}) for b in whole.content] == [
        b.model_dump(exclude={"id"}) for b in streamed.content
    ]
    cut = api.create(**fields | {"max_tokens": whole.usage.output_tokens - 8})
    assert (cut.stop_reason, cut.content[-1].input) == ("max_tokens", {})


def test_a_billing_line_does_not_keep_the_system_prompt_out_of_the_cache(serve, long_model):
    api = messages_of(serve(long_model))

    def ask(nonce, question="What is in crate 12?"):
        system = [
            text(f"x-anthropic-billing-header: cch={nonce};"),
            text(ledger(300)) | {"cache_control": {"type": "ephemeral"}},
        ]
        return api.create(system=system, messages=[user(question)], **GREEDY | {"max_tokens": 1})

    first, second = ask("1a2b3"), ask("9z8y7")
    assert second.usage.cache_read_input_tokens >= 0.95 * prompt_tokens(second)
    assert prompt_tokens(ask("1", "x-anthropic-billing-header: a\nWhat is in crate 12?")) > prompt_tokens(first) + 10


def test_tool_choices_stops_prefills_pictures_and_formats(server):
    def ask(*messages, **fields):
        return messages_of(server).create(messages=messages, **GREEDY, **fields)

    lamp = user("Turn the lamp on.")
    for choice in {"type": "any", "disable_parallel_tool_use": True}, {"type": "tool", "name": "set_lamp"}:
        assert [block.input for block in ask(lamp, tools=TOOLS, tool_choice=choice).content] == [{"on": True}]
    assert ask(lamp, tools=TOOLS, tool_choice={"type": "none"}).content[0].type == "text"
    assert ask(user("Hello"), tools=[{"type": "web_search_20250305", "name": "web_search"}]).content[0].text == "Hello."

    copy = user("Copy: owl cat yak bee.")
    stopped = ask(copy, stop_sequences=[" yak"])
    assert (stopped.content[0].text, stopped.stop_reason, stopped.stop_sequence) == (
        "Here: owl cat",
        "stop_sequence",
        " yak",
    )
    assert ask(copy, assistant("Here: owl")).content[0].text == " cat yak bee."

    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(saved(plain("red"))).decode()}
    assert (
        ask(user([{"type": "image", "source": source}, text("What colour is this?")])).content[0].text == "It is red."
    )
    wanted = {"format": {"type": "json_schema", "schema": {"enum": [[1], [2]]}}}
    assert json.loads(ask(lamp, output_config=wanted).content[0].text) in ([1], [2])


def test_errors_have_its_own_shape(serve):
    server = serve(HYBRID, "--api-key", "right")
    with pytest.raises(anthropic.AuthenticationError) as wrong_key:
        messages_of(server, "wrong").create(messages=[user("Hi")], **GREEDY)
    assert wrong_key.value.body["error"]["type"] == "authentication_error"
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": ""}}
    for content, words in (ledger(400), "prompt is too long"), ([pdf], r"messages\[0\].content\[0\]"):
        with pytest.raises(anthropic.BadRequestError, match=words):
            messages_of(server, "right").create(messages=[user(content)], **GREEDY)
