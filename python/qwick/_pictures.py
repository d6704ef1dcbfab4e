"""Gets the bytes of a picture's file, from wherever the caller has it."""

import base64
import binascii
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from . import _native
from .errors import InvalidArgumentError, NotFoundError, RefusedError, StorageError

MAX_FILE_BYTES = 256 << 20


@dataclass
class PictureSource:
    """A string may be a stranger's, passed on from a request, so it reaches only public hosts, and what was allowed."""

    allowed_folder: Path | None
    allowed_hosts: Sequence[str] | None

    def read(self, image: object) -> bytes:
        if isinstance(image, bytes | bytearray | memoryview):
            return bytes(image)
        if isinstance(image, os.PathLike):
            return read_file(Path(image))
        if isinstance(image, str):
            return self._follow(image)
        if hasattr(image, "save") and hasattr(image, "convert"):
            file = io.BytesIO()
            in_png = getattr(image, "mode", None) in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
            (image if in_png else image.convert("RGB")).save(file, "PNG", compress_level=0)
            return file.getvalue()
        raise InvalidArgumentError(f"a picture must be a Pillow image, bytes, a Path or a URL, not {type(image)}")

    def _follow(self, url: str) -> bytes:
        scheme = url.partition(":")[0].lower()
        if scheme == "data":
            return read_data_url(url)
        if scheme in ("http", "https"):
            return _native.download(url, ["*"] if self.allowed_hosts is None else self.allowed_hosts)
        path = Path(unquote(urlsplit(url).path) if scheme == "file" else url).resolve()
        if self.allowed_folder is None or not path.is_relative_to(self.allowed_folder):
            raise RefusedError(f"{url[:200]} is outside allowed_local_media_path; set that, or pass a pathlib.Path")
        return read_file(path)


def read_data_url(url: str) -> bytes:
    head, _, data = url.partition(",")
    if not head.lower().endswith(";base64"):
        raise InvalidArgumentError("a picture's data URL must hold base64")
    try:
        return base64.b64decode(data + "==", altchars=b"-_")
    except (binascii.Error, ValueError) as error:
        raise InvalidArgumentError(f"a picture's data URL is damaged: {error}") from None


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else StorageError
        raise kind(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InvalidArgumentError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
    return data
