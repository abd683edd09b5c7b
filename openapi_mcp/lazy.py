"""Modules that calls need and listing does not, imported when first touched.

A client starts a stdio server for each conversation and waits for its tools. Together these
imports take longer than compiling most documents.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["asyncio", "hashlib", "hmac", "jsonschema_rs", "log", "logging"]


class _Module:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self.__name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import asyncio
    import hashlib
    import hmac
    import logging

    import jsonschema_rs
else:
    asyncio = _Module("asyncio")
    hashlib = _Module("hashlib")
    hmac = _Module("hmac")
    logging = _Module("logging")
    jsonschema_rs = _Module("jsonschema_rs")


def log() -> logging.Logger:
    """The package's logger."""
    return logging.getLogger("openapi_mcp")
