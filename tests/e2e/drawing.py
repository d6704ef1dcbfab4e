"""Pictures for the tests, and a web server that holds them."""

import base64
import io
import struct
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import numpy as np
from PIL import ExifTags, Image

Turn = Image.Transpose
# How a camera stores an upright picture, by the orientation that it then writes.
STORING = [None, Turn.FLIP_LEFT_RIGHT, Turn.ROTATE_180, Turn.FLIP_TOP_BOTTOM]
STORING += [Turn.TRANSPOSE, Turn.ROTATE_90, Turn.TRANSVERSE, Turn.ROTATE_270]


def noise(width: int, height: int, channels: int = 3, seed: int = 0) -> Image.Image:
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(height, width, channels), dtype=np.uint8))


def plain(colour: str, width: int = 256, height: int = 256) -> Image.Image:
    return Image.new("RGB", (width, height), colour)


def saved(picture: Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def saved_turned(picture: Image.Image, orientation: int, kind: str, **options: Any) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    turn = STORING[orientation - 1]
    return saved(picture if turn is None else picture.transpose(turn), kind, exif=exif, **options)


def png(width: int, height: int, rows: bytes, depth: int = 8, interlaced: bool = False, **chunks: bytes) -> bytes:
    """An RGB file of kinds that Pillow does not write. The further chunks follow the pixels."""
    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    file = b"\x89PNG\r\n\x1a\n"
    for name, body in ({"IHDR": header, "IDAT": zlib.compress(rows)} | chunks | {"IEND": b""}).items():
        file += (
            struct.pack(">I", len(body)) + name.encode() + body + struct.pack(">I", zlib.crc32(name.encode() + body))
        )
    return file


def part(source: bytes | str, media_type: str = "image/png", **fields: Any) -> dict[str, Any]:
    url = source if isinstance(source, str) else f"data:{media_type};base64,{base64.b64encode(source).decode()}"
    return {"type": "image_url", "image_url": {"url": url, **fields}}


def question(*parts: dict[str, Any], text: str = "What colour is this?") -> dict[str, Any]:
    return {"role": "user", "content": [*parts, {"type": "text", "text": text}]}


class Site(ThreadingHTTPServer):
    """/COLOUR is a picture, /to/URL a redirect, /endless and /slow never end, and /loop redirects to itself."""

    connections = 0

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self.server_port}"

    def url(self, path: str) -> str:
        return f"http://{self.host}/{path}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.connections += 1
        return True


class SiteHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = self.path[1:]
        is_redirect = path == "loop" or path.startswith("to/")
        self.send_response(302 if is_redirect else 404 if path == "missing" else 200)
        self.send_header("Location", path.removeprefix("to/"))
        self.end_headers()
        with suppress(ConnectionError):
            while path in ("endless", "slow"):
                self.wfile.write(bytes(1 << 16 if path == "endless" else 1))
                time.sleep(0.05 if path == "slow" else 0)
            if not is_redirect and path != "missing":
                self.wfile.write(saved(plain(path)))

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def site() -> Iterator[Site]:
    with Site(("127.0.0.1", 0), SiteHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
