"""The sender for a user's own httpx client, and for an ASGI app in this process."""

import asyncio
import logging
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import httpx
from multidict import CIMultiDict

from openapi_mcp.network import origin_of
from openapi_mcp.upstream.masking import header_secrets, masked_text
from openapi_mcp.upstream.messages import Request, Response, SendFailure

_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


_SENDING: ContextVar[Request | None] = ContextVar("sending", default=None)


def _mask(record: logging.LogRecord) -> bool:
    """httpx logs each URL, and httpcore each response's headers."""
    if request := _SENDING.get():
        record.msg, record.args = masked_text(record.getMessage(), request.secrets), ()
    return True


for _name in ("httpx", "httpcore.http11", "httpcore.http2"):
    logging.getLogger(_name).addFilter(_mask)


class HttpxSender:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self._cookies = httpx.Cookies(client.cookies)  # the user's own, and none that an API sets

    async def send(self, request: Request, response: Response) -> None:
        built = self._built(request)
        mark = _SENDING.set(request)
        try:
            answer = await self._client.send(built, stream=True, follow_redirects=False)
            try:
                response.status = answer.status_code
                response.headers = CIMultiDict(answer.headers.multi_items())
                for name, value in answer.request.headers.items():
                    if name not in request.headers:  # the client's own, or its auth's
                        request.secrets += header_secrets(name, value)
                async for chunk in answer.aiter_bytes():
                    response.add(chunk)
            finally:
                await answer.aclose()
        except _NOT_SENT as error:
            reason = f"cannot connect to {origin_of(request.url)} ({type(error).__name__})"
            raise SendFailure(reason, sent=False) from error
        except httpx.TimeoutException as error:
            raise SendFailure("the API did not answer in time", passing=False) from error
        except httpx.DecodingError as error:
            raise SendFailure("the API's answer cannot be decompressed", passing=False) from error
        except httpx.TransportError as error:
            raise SendFailure("the API closed the connection") from error
        finally:
            _SENDING.reset(mark)

    async def close(self) -> None:
        """The client is the user's to close."""

    def _built(self, request: Request) -> httpx.Request:
        headers = httpx.Headers(self._client.headers, encoding="utf-8")
        headers.update(httpx.Headers(request.headers, encoding="utf-8"))
        url = request.url
        if self._client.params:
            url += f"{'&' if '?' in url else '?'}{self._client.params}"
            request.secrets += tuple(self._client.params.values())
        return httpx.Request(
            request.method, url, headers=headers, content=request.body, cookies=self._cookies
        )


class AppSender(HttpxSender):
    """Calls a FastAPI app, inside its lifespan."""

    def __init__(self, app: Any) -> None:
        transport = httpx.ASGITransport(self._app_with_state, raise_app_exceptions=False)
        super().__init__(httpx.AsyncClient(transport=transport, trust_env=False))
        self._app = app
        self._state: dict[str, Any] = {}
        self._life: tuple[asyncio.Task[None], asyncio.Future[None]] | None = None

    async def send(self, request: Request, response: Response) -> None:
        if request.scope and request.scope.get("app") is self._app:
            self._state = request.scope.get("state", {})  # mounted in it, so it is running
        else:
            if not self._life or self._life[0].done():
                started = asyncio.get_running_loop().create_future()
                self._life = asyncio.create_task(self._live(started)), started
            await asyncio.shield(self._life[1])
        await super().send(request, response)

    async def close(self) -> None:
        if self._life and self._life[0].cancel():
            await asyncio.wait([self._life[0]])

    async def _live(self, started: asyncio.Future[None]) -> None:
        try:
            async with self._app.router.lifespan_context(self._app) as state:
                self._state = state or {}
                started.set_result(None)
                with suppress(asyncio.CancelledError):  # so that the app shuts down as usual
                    await asyncio.Event().wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    async def _app_with_state(self, scope: Any, receive: Any, send: Any) -> None:
        await self._app({**scope, "state": dict(self._state)}, receive, send)
