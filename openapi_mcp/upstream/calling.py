"""One call's conversation with the API: credentials, redirects, retries and the deadline."""

import asyncio
import random
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import monotonic, time
from urllib.parse import quote, urljoin

from msgspec.structs import replace

from openapi_mcp.deadlines import Deadline
from openapi_mcp.media import kind_of
from openapi_mcp.network import origin_of
from openapi_mcp.primitives.context import Context
from openapi_mcp.settings import Limits
from openapi_mcp.upstream.credentials import Plan, attach
from openapi_mcp.upstream.masking import header_secrets, login_parts
from openapi_mcp.upstream.messages import Request, Response, Sender, SendFailure

_REDIRECTS = (301, 302, 303, 307, 308)
_WORTH_RETRYING = (429, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.1


class Call:
    """After `run`, `request` and `response` are the last that were exchanged."""

    response: Response | None = None
    reached = False
    """Whether the API may have received anything."""
    _keys: tuple[tuple[str, str], ...] = ()

    def __init__(self, request: Request, plan: Plan, context: Context, limits: Limits) -> None:
        self.request = self._bare = request
        self.plan = plan
        self._context = context
        self._limits = limits

    async def run(self, sender: Sender) -> Response:
        """The final response, or SendFailure. A stream that is cut short is a response."""
        try:
            with Deadline(self._context.deadline):
                return await self._tried(sender)
        except TimeoutError:
            ending = "the deadline came (--timeout)"
            if not self.response or not self.response.status:
                late = "the API did not answer" if self.response else "no token came"
                raise SendFailure(f"{late} in time (--timeout)") from None
        except SendFailure as failure:
            ending = str(failure)
            if not self.response or not self.response.status:
                raise
        if self._is_stream():
            self.response.ending = ending
            return self.response
        if "deadline" in ending:
            ending = "its body stalled, or did not end in time (--timeout)"
        raise SendFailure(f"the API began to answer {self.response.status}, but {ending}")

    async def authenticated(self) -> Request:
        request = replace(self._bare, headers=self._bare.headers.copy())
        request.secrets = self.request.secrets  # an answer may quote the token that it refused
        for scheme, source in self.plan:
            secret = await source.secret(self._context)
            attach(request, scheme, secret)
            if scheme.prefix == "Basic":
                request.secrets += login_parts(secret)
            request.secrets += header_secrets("authorization", secret)
            request.secrets += getattr(source, "own_secrets", ())
            self._keys += ((scheme.name, secret),) * (scheme.location == "query")
        return request

    async def _tried(self, sender: Sender) -> Response:
        tries, renewed = 0, False
        while True:
            self.request = await self.authenticated() if self.plan else self._bare
            try:
                response = await self._followed(sender)
            except SendFailure as failure:
                streaming = self.response and self.response.chunks and self._is_stream()
                if not failure.passing or streaming or not await self._paused(tries, None):
                    raise
            else:
                if response.status < 400:
                    return response
                if response.status == 401 and not renewed and self._discarded():
                    renewed = True
                    continue
                if response.status not in _WORTH_RETRYING or not await self._paused(
                    tries, response
                ):
                    return response
            tries += 1

    async def _followed(self, sender: Sender) -> Response:
        for _ in range(self._limits.redirects + 1):
            self.response = response = Response(self._limits.answer_size)
            reached, self.reached = self.reached, True
            try:
                await sender.send(self.request, response)
            except SendFailure as failure:
                self.reached = reached or failure.sent
                raise
            if response.status not in _REDIRECTS or not self._redirected(response):
                return response
        self.response = None
        raise SendFailure("the API redirects too often (limits.redirects)", passing=False)

    def _redirected(self, response: Response) -> bool:
        """Point the request at the response's Location, unless that leaves the origin."""
        request, location = self.request, response.headers.get("location", "")
        try:
            url = urljoin(
                request.url, quote(location, safe="%/:?#[]@!$&'()*+,;=", errors="replace")
            )
        except ValueError:
            return False
        if not location or origin_of(url) != origin_of(request.url) or "@" in url.split("/")[2]:
            return False
        self.request = request = replace(request, url=url.partition("#")[0])
        if response.status == 303 or (response.status == 302 and request.method == "POST"):
            request.method, request.body = "HEAD" if request.method == "HEAD" else "GET", None
            request.headers = {k: v for k, v in request.headers.items() if k != "content-type"}
        for name, secret in dict(self._keys).items():
            if f"&{name}=" not in request.url.replace("?", "&"):
                request.add_query(f"{quote(name, safe='')}={quote(secret, safe='')}")
        return True

    def _is_stream(self) -> bool:
        media_type = self.response.headers.get("content-type", "") if self.response else ""
        return kind_of(media_type) in ("events", "lines")

    def _discarded(self) -> bool:
        # A 401 after a redirect is about the second request; the first, a write, has been done.
        if not self._bare.repeatable and self.request.method != self._bare.method:
            return False
        return [source for _, source in self.plan if source.discard(self.request.secrets)] != []

    async def _paused(self, tries: int, response: Response | None) -> bool:
        """Wait before another try of a read, if one is allowed and fits before the deadline."""
        if not self._bare.repeatable or tries >= self._limits.retries:
            return False
        asked = _seconds(response.headers.get("retry-after", "")) if response else 0
        pause = asked + random.uniform(0, _FIRST_PAUSE_SECONDS * 2**tries)
        if monotonic() + pause + _FIRST_PAUSE_SECONDS >= self._context.deadline:
            return False
        await asyncio.sleep(pause)
        return True


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time(), 0)
    return 0
