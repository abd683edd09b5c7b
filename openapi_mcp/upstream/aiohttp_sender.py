"""The default sender."""

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator
from functools import lru_cache

import aiohttp
from yarl import URL

from openapi_mcp.network import origin_of, proxy_for, tls_context
from openapi_mcp.settings import ApiSettings
from openapi_mcp.upstream.messages import Request, Response, SendFailure

# A write cannot be sent again if the API closes an idle connection just as it is reused. So
# writes reuse a connection only well before any server's idle limit.
_IDLE_SECONDS = {True: 30, False: 1}


class AiohttpSender:
    def __init__(self, api: ApiSettings) -> None:
        files = api.ca_file, api.client_cert, api.client_key
        self._tls = tls_context(*files) if any(files) else True
        self._proxied = any(name.lower().endswith("_proxy") for name in os.environ)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lifetime: AsyncGenerator[dict[bool, aiohttp.ClientSession], None] | None = None
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def send(self, request: Request, response: Response) -> None:
        if self._loop is not asyncio.get_running_loop():
            self._loop, self._lifetime = asyncio.get_running_loop(), self._opened()
            self._sessions = await anext(self._lifetime)
        try:
            async with self._sessions[request.repeatable].request(
                request.method,
                URL(request.url, encoded=True),
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
                proxy=_proxy(origin_of(request.url)) if self._proxied else None,
            ) as answer:
                response.status, response.headers = answer.status, answer.headers
                while chunk := await answer.content.readany():
                    response.add(chunk)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise _failure(error, request) from error

    async def close(self) -> None:
        if self._lifetime and self._loop is asyncio.get_running_loop():
            await self._lifetime.aclose()
        self._loop = self._lifetime = None

    async def _opened(self) -> AsyncGenerator[dict[bool, aiohttp.ClientSession], None]:
        """A generator, because a loop closes those as it ends: nobody has to call `close`."""
        async with self._session(True) as reads, self._session(False) as writes:
            yield {True: reads, False: writes}

    def _session(self, repeatable: bool) -> aiohttp.ClientSession:
        idle = _IDLE_SECONDS[repeatable]
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=idle, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            middlewares=() if repeatable else (_only_once,),
            skip_auto_headers=None if repeatable else ("Content-Type",),
            max_field_size=65536,
        )


async def _only_once(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp sends GET, PUT and DELETE again after these errors, unless they are not its own."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise SendFailure("the API closed the connection") from error


_proxy = lru_cache(maxsize=64)(proxy_for)


def _failure(error: Exception, request: Request) -> SendFailure:
    """In our own words, since aiohttp's can hold the query."""
    origin = origin_of(request.url)
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = f"the certificate of {origin} is not trusted: give its authority with --ca-file"
        return SendFailure(reason, sent=False, passing=False)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return SendFailure(f"the proxy answered {error.status} for {origin}", sent=False)
    if isinstance(error, aiohttp.ClientConnectorError):
        number, dns = error.errno, isinstance(error, aiohttp.ClientConnectorDNSError)
        cause = "no such host" if dns else os.strerror(number) if number else "no route"
        cause = "the TLS handshake failed" if isinstance(error, aiohttp.ClientSSLError) else cause
        return SendFailure(f"cannot connect to {error.host}:{error.port} ({cause})", sent=False)
    if isinstance(error, aiohttp.ClientResponseError):
        return SendFailure("the API's answer is not valid HTTP", passing=False)
    if "encoding" in str(error).lower() and "transfer" not in str(error).lower():
        return SendFailure("the API's answer cannot be decompressed", passing=False)
    return SendFailure("the API closed the connection")
