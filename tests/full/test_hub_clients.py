"""The hubs' own clients download from the mocks that qwick is tested against. tests/e2e has Hugging Face's."""

import socket
from pathlib import Path

import pytest
import requests
from mock_hub import MockHub

NAME = "maker/tiny"
FILES = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 64, "cpu/int4/genai_config.json": b"[]"}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    look_up = socket.getaddrinfo

    def look_up_loopback(host, *rest, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_loopback)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("HOME", str(tmp_path))


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    return {name: data for name, data in files.items() if not name.startswith(".")}


def test_modelscope(tmp_path):
    from modelscope_hub.compat import snapshot_download

    with MockHub("modelscope") as hub:
        hub.publish(NAME, FILES)
        assert files_in(snapshot_download(NAME, endpoint=hub.url, local_dir=str(tmp_path / "model"))) == FILES


def test_modelers(monkeypatch, tmp_path):
    from openmind_hub import snapshot_download

    send = requests.adapters.HTTPAdapter.send
    with MockHub("modelers") as hub:
        # The client takes no address but the hub's own, so its requests are turned aside as they leave.
        def send_to_mock(_, request, **options):
            request.url = request.url.replace("https://modelers.cn", hub.url)
            return send(requests.adapters.HTTPAdapter(), request, **options)

        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_mock)
        hub.publish(NAME, FILES)
        assert files_in(snapshot_download(NAME, cache_dir=str(tmp_path / "cache"))) == FILES
