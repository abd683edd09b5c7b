"""File arguments as bytes, and the one folder that `--files` opens."""

import itertools
import mimetypes
import os
import re
from base64 import b64decode
from typing import Any

from msgspec import Struct

from openapi_mcp.errors import ToolError
from openapi_mcp.text import HEADER_BREAKERS

_SOURCES = ("base64", "text", "path")
_BASE64_DRESSING = re.compile(r"^data:[^,]*;base64,|\s+")


class File(Struct):
    data: bytes
    name: str
    media_type: str
    """What the caller said, if anything."""

    def type_or(self, declared: str) -> str:
        """The caller's type, else the one that the document names, else the file name's."""
        sole = "" if "*" in declared or "," in declared else declared
        guessed = mimetypes.guess_type(self.name)[0] or "application/octet-stream"
        return self.media_type or sole or guessed


class Folder:
    def __init__(self, path: str, file_size: int) -> None:
        self._root = os.path.join(os.path.realpath(path), "")
        self._file_size = file_size

    def read(self, path: str) -> bytes:
        try:
            real = os.path.realpath(os.path.join(self._root, path))
            if not real.startswith(self._root):
                raise ToolError(f"{path!r} is outside the files folder.")
            if not os.path.isfile(real):
                raise ToolError(f"There is no file {path!r} in the files folder.")
            if os.path.getsize(real) > self._file_size:
                raise ToolError(f"{path!r} is over {self._file_size:,} bytes (limits.file_size).")
            with open(real, "rb") as file:
                return file.read()
        except (OSError, ValueError) as error:
            raise ToolError(f"{path!r} cannot be read: {type(error).__name__}.") from error

    def save(self, name: str, media_type: str, data: bytes) -> str:
        """Write a new file with a name like this one, and give its path."""
        name = re.sub(r"[^\w.+ -]", "_", re.split(r"[/\\]", name)[-1]).strip(". -")[-60:]
        stem, dot, suffix = (name or "download").partition(".")
        suffix = dot + suffix or mimetypes.guess_extension(media_type) or ""
        numbers = itertools.count(2)
        path = self._root + stem + suffix
        while True:
            try:
                with open(path, "xb") as file:
                    file.write(data)
            except FileExistsError:
                path = f"{self._root}{stem}-{next(numbers)}{suffix}"
            else:
                return path


def is_file(value: Any) -> bool:
    return type(value) is dict and any(source in value for source in _SOURCES)


def file_of(argument: str, value: dict[str, str], folder: Folder | None) -> File:
    sources = [source for source in _SOURCES if source in value]
    sources = [source for source in sources if value[source]] or sources[:1]
    if len(sources) != 1:
        ways = "`base64`, `text` or `path`" if folder else "`base64` or `text`"
        raise ToolError(f"Invalid arguments. {argument} is a file: give it one of {ways}.")
    name, media_type = value.get("filename", ""), value.get("type", "")
    if HEADER_BREAKERS.search(name + media_type):
        raise ToolError(
            f"Invalid arguments. {argument} has a control character in its name or type."
        )
    if sources == ["text"]:
        data = value["text"].encode()
    elif sources == ["base64"]:
        data = _decoded(argument, value["base64"])
    elif folder:
        data, name = folder.read(value["path"]), name or os.path.basename(value["path"])
    else:
        raise ToolError(f"Invalid arguments. {argument}: this server reads no paths.")
    return File(data, name or argument, media_type)


def _decoded(argument: str, text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError:
        bare = _BASE64_DRESSING.sub("", text).rstrip("=")
    try:
        return b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)
    except ValueError:
        raise ToolError(f"Invalid arguments. {argument}.base64 is not base64.") from None
