"""Getting a document's files from disk or the network, and only those that it may refer to."""

import os
from functools import cache, cached_property
from time import monotonic
from typing import Any
from urllib.parse import urlsplit
lazy import ssl

lazy import httpx

from openapi_mcp.document.parsing import parse, utf8
from openapi_mcp.errors import DocumentError
from openapi_mcp.network import is_loopback, is_url, origin_of, proxy_for, public_form, tls_context
from openapi_mcp.settings import ApiSettings, Limits

type _Stamp = tuple[int, ...] | None


class Reader:
    def __init__(self, api: ApiSettings, limits: Limits, timeout: float = 30) -> None:
        self.limits = limits
        self._api = api
        self._timeout = timeout
        self._stamps: dict[str, _Stamp] = {}
        self._size = 0
        self._real_folder = cache(lambda folder: os.path.join(os.path.realpath(folder), ""))
        self.redirected: dict[str, str] = {}

    def read(self, location: str) -> bytes:
        """The file as UTF-8."""
        if len(self._stamps) >= self.limits.document_files:
            raise DocumentError(f"{public_form(location)}: too many files (limits.document_files)")
        self._stamps[location] = None if is_url(location) else _file_stamp(location)
        data = self._fetch(location) if is_url(location) else self.open(location)
        if is_url(location):
            self._stamps[location] = (hash(data),)
        self._size += len(data)
        return utf8(data, public_form(location))

    def load(self, location: str) -> Any:
        return parse(self.read(location), public_form(location), self.limits)

    def text_of(self, name: str) -> bytes | None:
        """A file that was read before, by the name that places give it."""
        for location in self._stamps:
            if is_url(location) and name == public_form(self.redirected.get(location, location)):
                return utf8(self._fetch(location), name)
            if name == os.path.normpath(location):
                return utf8(self.open(location), name)
        return None

    def require_allowed(self, location: str, root: str) -> None:
        """Refuse a reference that leaves the places which the document `root` may reach."""
        extra = self._api.allow_refs
        if is_url(location):
            origin = origin_of(location)
            allowed = bool(origin) and origin in map(origin_of, (root, *extra))
        else:
            near = () if is_url(root) else (os.path.dirname(root), os.getcwd())
            real = os.path.realpath(location)
            allowed = any(
                real.startswith(self._real_folder(folder))
                for folder in (*near, *extra)
                if not is_url(folder)
            )
            if allowed and not self.exists(real):
                raise DocumentError(f"there is no file {location}")
        if not allowed:
            raise DocumentError(
                f"{public_form(location)} is outside the document's folder or origin; "
                "name its folder or origin with --allow-refs"
            )

    @property
    def is_remote(self) -> bool:
        """Whether any file came from another machine."""
        hosts = [urlsplit(location).hostname for location in self._stamps if is_url(location)]
        return not all(is_loopback(host or "") for host in hosts)

    def has_changed(self) -> bool:
        """Whether any file differs from what was read."""
        self._size = 0
        return any(
            stamp != ((hash(self._fetch(location)),) if is_url(location) else _file_stamp(location))
            for location, stamp in self._stamps.items()
        )

    def exists(self, path: str) -> bool:
        return os.path.isfile(path)

    def open(self, path: str) -> bytes:
        room = self.limits.document_size - self._size
        try:
            with open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                data = b"" if size > room else file.read(size + 1 if size else room + 1)
        except OSError as error:
            raise DocumentError(
                f"{path}: {error.strerror}. Give the path or URL of a JSON or YAML file"
            ) from error
        if max(size, len(data)) > room:
            raise self._too_large(path)
        return data

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_context(self._api.ca_file, self._api.client_cert, self._api.client_key)

    def _fetch(self, url: str) -> bytes:
        name, address, end = public_form(url), url, monotonic() + self._timeout
        try:
            for _ in range(self.limits.redirects + 1):
                proxy = proxy_for(origin_of(address))
                with (
                    httpx.Client(verify=self._tls, proxy=proxy, trust_env=False) as client,
                    client.stream(
                        "GET", address, headers=self._headers(address), timeout=self._timeout
                    ) as response,
                ):
                    if not response.next_request:
                        self.redirected[url] = address
                        return self._body(response, name, end)
                    address = str(response.next_request.url)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            private = "CERTIFICATE_VERIFY" in str(error)
            advice = "Give its authority with --ca-file" if private else "Check the URL"
            raise DocumentError(f"{name}: cannot be fetched: {error}. {advice}") from None
        raise DocumentError(f"{name}: too many redirects (limits.redirects)")

    def _headers(self, url: str) -> dict[str, str]:
        """The API's headers go to the API's origin only, and the document's to the document's."""
        origin = origin_of(url)
        headers = {"Accept": "application/json, application/yaml;q=0.9, */*;q=0.5"}
        if origin == origin_of(self._api.base_url):
            headers |= self._api.header
        if origin == origin_of(self._api.spec):
            headers |= self._api.document_header
        return headers

    def _body(self, response: Any, name: str, end: float) -> bytes:
        if not response.is_success:
            closed = response.status_code in (401, 403)
            advice = "Send a credential with --document-header" if closed else "Check the URL"
            raise DocumentError(f"{name}: the server answered {response.status_code}. {advice}")
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            if self._size + len(data) > self.limits.document_size:
                raise self._too_large(name)
            if monotonic() > end:
                raise DocumentError(f"{name}: not fetched in {self._timeout:g} s. Raise --timeout")
        return bytes(data)

    def _too_large(self, name: str) -> DocumentError:
        size = self.limits.document_size
        return DocumentError(f"{name}: the document is over {size:,} bytes (limits.document_size)")


def _file_stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
