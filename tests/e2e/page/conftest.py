"""Headless Chromium, on a real server's chat page."""

import os
import shutil
from collections.abc import Iterator
from typing import Any

import pytest
from playwright.sync_api import Browser, expect, sync_playwright
from program import PATIENCE, Qwick
from server_process import HYBRID, Server, with_long_context

pytest.register_assert_rewrite("chat_page")

from chat_page import DESKTOP, HOME_HOST, PHONE, ChatPage, Visit  # noqa: E402

expect.set_options(timeout=1000 * PATIENCE)


# Playwright keeps an event loop running, which must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = os.environ.get("QWICK_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed, and QWICK_CHROMIUM does not name one")
    only_loopback = f"--host-resolver-rules=MAP {HOME_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        with playwright.chromium.launch(executable_path=chromium, args=[only_loopback, "--no-proxy-server"]) as running:
            yield running


@pytest.fixture(scope="session")
def roomy_server(shared_qwick: Qwick, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    model = with_long_context(HYBRID, tmp_path_factory.mktemp("models"))
    options = ["--served-model-name", "tiny", "--temperature", 0, "--no-think", "--allowed-hosts", HOME_HOST]
    shared = Server(shared_qwick, model, *options)
    yield shared
    shared.stop()


# It asks for `qwick` so that pages close before a test's own servers stop, and not while they fetch a file.
@pytest.fixture
def visit(browser: Browser, roomy_server: Server, qwick: Qwick) -> Iterator[Visit]:
    """Opens the page in a fresh profile. A script error, or a breach of the security policy, fails the test."""
    visits: list[ChatPage] = []

    def open_page(server: Server = roomy_server, host: str = "127.0.0.1", **options: Any) -> ChatPage:
        context = browser.new_context(**({"locale": "en-GB"} | DESKTOP | options))
        context.set_default_timeout(1000 * PATIENCE)
        visits.append(ChatPage(context.new_page(), f"http://{host}:{server.port}/"))
        return visits[-1]

    yield open_page
    for each in visits:
        each.page.context.close()
    assert [fault for each in visits for fault in each.faults] == []


@pytest.fixture
def chat(visit: Visit) -> ChatPage:
    return visit()


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def screen(request: pytest.FixtureRequest) -> dict[str, Any]:
    return request.param
