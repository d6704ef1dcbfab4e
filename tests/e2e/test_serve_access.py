"""Who may call the server, and what its log gives away."""

from pathlib import Path

import pytest
from program import Qwick
from server_process import CHAT, HYBRID, Serve, Server, user

KEY = "sk-quillfern"
HELLO = {"messages": [user("Hi")], "max_tokens": 1}
ROUTES = {
    "/v1/models": None,
    "/v1/models/tiny": None,
    "/metrics": None,
    CHAT: HELLO,
    "/v1/completions": {"prompt": "Hi"},
    "/tokenize": {"prompt": "Hi"},
    "/detokenize": {"tokens": [1]},
    "/chat": {"msg": "Hi"},
    "/generate": {"text": "Hi"},
}


def test_it_listens_on_loopback_alone(server: Server) -> None:
    rows = [line.split() for line in Path(f"/proc/{server.process.pid}/net/tcp").read_text().splitlines()[1:]]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{server.port:04X}")]
    assert listening == [f"0100007F:{server.port:04X}"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_a_wider_bind_needs_a_key(qwick: Qwick, host: str) -> None:
    error = qwick.error("serve", HYBRID, "--host", host, "--port", 0, status=2, env={"QWICK_API_KEY": ""})
    assert "--api-key" in error and "--allow-no-key" in error
    assert "API key" in qwick.error("serve", HYBRID, "--host", host, "--port", 0, "--api-key", "", status=2)


@pytest.mark.parametrize("from_environment", [False, True])
def test_every_route_of_the_api_but_health_needs_the_key(serve: Serve, from_environment: bool) -> None:
    options = [] if from_environment else ["--api-key", "another", "--api-key", KEY]
    env = {"QWICK_API_KEY": KEY if from_environment else "overridden"}
    server = serve(HYBRID, "--served-model-name", "tiny", "--verbose", *options, env=env, key=KEY)
    for path, body in ROUTES.items():
        for wrong in ("", "Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY}{KEY}", f"Basic {KEY}", "Bearer overridden"):
            response = server.request(path, body, {"Authorization": wrong} if wrong else {})
            assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        for right in ({"Authorization": f"bearer {KEY}"}, {"X-Api-Key": KEY}):
            assert server.request(path, body, right).status == 200
    assert server.request("/absent", headers={}).error(401).code == "invalid_api_key"
    assert server.request("/health", headers={}).json() == {"alive": True, "pid": server.pid}
    assert server.chat("Ann has figs.").text == "Noted."
    assert "quillfer" not in server.log


def test_foreign_hosts_and_origins_are_refused(server: Server) -> None:
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"):
        assert server.request(CHAT, HELLO, {"Host": host}).error(403).code == "host_not_allowed"
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1"):
        response = server.request(CHAT, HELLO, {"Origin": origin})
        assert response.error(403).code == "origin_not_allowed"
        assert "Access-Control-Allow-Origin" not in response.headers
    for own in ({"Host": "LOCALHOST:1"}, {"Host": "[::1]:1"}, {"Origin": f"http://127.0.0.1:{server.port}"}):
        assert server.request(CHAT, HELLO, own).status == 200


def test_an_allowed_page_can_call_from_a_browser(serve: Serve) -> None:
    page = "https://app.example"
    server = serve(
        HYBRID, "--api-key", KEY, "--allowed-origins", f'["{page}"]', "--allowed-hosts", "a.example,b.example"
    )
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-stainless-os"}
    preflight = server.request(CHAT, None, {"Origin": page} | asks, method="OPTIONS")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (204, page)
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization,x-stainless-os"
    assert server.request(CHAT, None, {"Origin": "https://evil.example"} | asks, method="OPTIONS").status == 403

    headers = {"Origin": page, "Host": "b.example"}
    for key, status in [(KEY, 200), ("wrong", 401)]:
        response = server.request(CHAT, HELLO | {"stream": True}, headers | {"X-Api-Key": key})
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (status, page)


def test_the_log_has_a_line_a_request_and_none_of_its_text(serve: Serve) -> None:
    refusing = "{{ raise_exception(messages[0].content) if messages[0].content | length > 9 else messages[0].content }}"
    server = serve(HYBRID, "--verbose", "--chat-template", refusing)
    responses = [
        server.request(CHAT + "?key=quillfern", HELLO | {"messages": [user("quillfern")], "stop": "quillfern"}),
        server.request(CHAT, {"messages": [user("a quillfern")]}),
        server.request(CHAT, {"messages": [{"role": "quillfern", "content": ""}]}),
        server.request(CHAT, HELLO | {"model": "quillfern"}),
        server.request(CHAT, b'{"messages": "quillfern'),
        server.request("/quillfern", method="QUILLFERN"),
        server.request("/v1/models/quillfern"),
        server.request("/health", headers={"Host": "quillfern.example"}),
    ]
    assert [response.status for response in responses] == [200, 400, 400, 404, 400, 404, 404, 403]
    server.await_log(responses[-1].headers["X-Request-Id"])
    assert all(server.log.count(response.headers["X-Request-Id"]) == 1 for response in responses)
    assert "quillfern" not in server.log.lower()
