"""/chat and /generate."""

from typing import Any

import pytest
from server_process import HYBRID, Serve, Server, ledger

RECALL = "What does Ann have?"


@pytest.fixture
def greedy(serve: Serve) -> Server:
    return serve(HYBRID, "--temperature", 0)


def say(server: Server, message: str, **fields: Any) -> str:
    return server.ok("/chat", {"msg": message} | fields)["reply"]


def test_only_a_session_is_remembered(greedy: Server) -> None:
    assert greedy.ok("/chat", {"msg": "Ann has hats."}) == {"code": 0, "input": "Ann has hats.", "reply": "Noted."}
    say(greedy, "Ann has figs.", session="a")
    say(greedy, "Ann has keys.", session=7)
    assert say(greedy, RECALL, session="a") == "Ann has figs."
    assert say(greedy, RECALL, session=7) == "Ann has keys."
    assert "hats" not in say(greedy, RECALL)
    say(greedy, "Bob has tea.", session="a", reset=True)
    assert say(greedy, RECALL, session="a") == "Ann has nothing."


def test_a_shared_chat_is_one_conversation_that_a_failed_turn_leaves_alone(serve: Serve) -> None:
    server = serve(HYBRID, "--temperature", 0, "--shared-chat")
    say(server, "Ann has figs.")
    say(server, "Ann has keys.", session="other")
    refused = server.request("/chat", {"msg": ledger(400)})
    assert (refused.status, refused.json()["code"]) == (400, 1) and refused.json()["msg"].startswith("msg: ")
    assert say(server, RECALL) == "Ann has figs."


def test_a_conversation_that_outgrows_the_context_loses_its_start_and_says_so(serve: Serve) -> None:
    server = serve(HYBRID, "--temperature", 0, "--max-model-len", 256, "--shared-chat")
    bodies = [server.ok("/chat", {"msg": "Copy: owl cat yak."}) for _ in range(30)]
    assert {body["reply"] for body in bodies} == {"Here: owl cat yak."}
    assert 2 <= sum("forgotten_turns" in body for body in bodies) <= 10


def test_generate_counts_new_tokens(greedy: Server) -> None:
    body = greedy.ok("/generate", {"text": "Copy: owl cat yak.", "max_length": 0})
    assert body.pop("elapsed_ms") > 0 and body == {"text": "Here: owl cat yak."}
    assert greedy.ok("/generate", {"text": "Copy: owl cat yak.", "max_length": 2})["text"] == "Here:"


def test_a_reply_that_thoughts_left_no_room_for_is_marked(serve: Serve) -> None:
    body = serve(HYBRID, "--think").ok("/generate", {"text": "What is the largest of 3 8 1 5?", "max_length": 3})
    assert (body["text"], body["finish_reason"]) == ("", "length")


@pytest.mark.parametrize(
    "path, body, name",
    [
        ("/chat", {"msg": ""}, "msg"),
        ("/chat", {"msg": " \n"}, "msg"),
        ("/chat", {}, "msg"),
        ("/chat", {"msg": "Hi", "session": "s" * 1000}, "session"),
        ("/chat", b"{", "JSON"),
        ("/generate", {"text": 5}, "text"),
        ("/generate", {"text": "Hi", "max_length": -1}, "max_length"),
    ],
)
def test_a_bad_request_gets_code_one(server: Server, path: str, body: object, name: str) -> None:
    response = server.request(path, body)
    assert (response.status, response.json()["code"]) == (400, 1) and name in response.json()["msg"]
