"""The default sender: aiohttp's connection pool, requests and responses, without its session.

A session follows redirects, keeps cookies and sends requests again, none of which may happen
here, and it takes a quarter of a call's time. The two methods that stand in for it are stable
within aiohttp 3, which is why the dependency stops there.
"""

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator
from functools import lru_cache
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from openapi_mcp.network import origin_of, proxy_for, tls_context
from openapi_mcp.settings import ApiSettings
from openapi_mcp.upstream.messages import Request, Response, SendFailure

type _Pools = dict[bool, aiohttp.TCPConnector]
"""By whether a request is repeatable."""

# A write cannot be sent again if the API closes an idle connection just as it is reused. So
# writes reuse a connection only well before any server's idle limit.
_READ_IDLE_SECONDS, _WRITE_IDLE_SECONDS = 30, 1
_NO_TIMEOUT = aiohttp.ClientTimeout()
_LONGEST_HEADER = 65536
_BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class AiohttpSender:
    def __init__(self, api: ApiSettings) -> None:
        files = api.ca_file, api.client_cert, api.client_key
        self._tls = tls_context(*files) if any(files) else True
        self._proxied = any(name.lower().endswith("_proxy") for name in os.environ)
        self._open: dict[asyncio.AbstractEventLoop, tuple[_Pools, AsyncGenerator[_Pools]]] = {}

    async def send(self, request: Request, response: Response) -> None:
        loop = asyncio.get_running_loop()
        if loop not in self._open:
            lifetime = self._pools(loop)
            self._open[loop] = await anext(lifetime), lifetime
        pool, answer = self._open[loop][0][request.repeatable], None
        try:
            while answer is None:
                outgoing = self._outgoing(request, loop)
                answer = await _begun(
                    outgoing, await pool.connect(outgoing, [], _NO_TIMEOUT), request
                )
            response.status, response.headers = answer.status, answer.headers
            while chunk := await answer.content.readany():
                response.add(chunk)
            answer.release()
        except BaseException as error:
            if answer:
                answer.close()
            if isinstance(error, _BROKEN):
                raise _failure(error, request) from error
            raise

    async def close(self) -> None:
        if opened := self._open.get(asyncio.get_running_loop()):
            await opened[1].aclose()

    def _outgoing(self, request: Request, loop: asyncio.AbstractEventLoop) -> aiohttp.ClientRequest:
        return aiohttp.ClientRequest(
            request.method,
            URL(request.url, encoded=True),
            headers=request.headers,
            data=request.body,
            skip_auto_headers=None if request.method == "GET" else ("Content-Type",),
            loop=loop,
            proxy=_proxy(origin_of(request.url)) if self._proxied else None,
        )

    async def _pools(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[_Pools]:
        """A generator, because a loop closes those as it ends: nobody has to call `close`."""
        reads, writes = (
            aiohttp.TCPConnector(limit=0, keepalive_timeout=idle, ssl=self._tls)
            for idle in (_READ_IDLE_SECONDS, _WRITE_IDLE_SECONDS)
        )
        try:
            yield {True: reads, False: writes}
        finally:
            del self._open[loop]
            await reads.close()
            await writes.close()


async def _begun(
    outgoing: aiohttp.ClientRequest, connection: Connection, request: Request
) -> aiohttp.ClientResponse | None:
    """The response up to its body. None if a read met a connection that had gone stale."""
    protocol: Any = connection.protocol
    reused, protocol.reused = hasattr(protocol, "reused"), True
    protocol.set_response_params(
        skip_payload=request.method == "HEAD", read_until_eof=True, max_field_size=_LONGEST_HEADER
    )
    answer = None
    try:
        answer = await outgoing.send(connection)
        return await answer.start(connection)
    except BaseException as error:
        (answer or connection).close()
        stale = isinstance(error, aiohttp.ServerDisconnectedError | OSError)
        if stale and reused and request.repeatable:
            return None
        raise


@lru_cache(maxsize=64)
def _proxy(origin: str) -> URL | None:
    address = proxy_for(origin)
    return URL(address) if address else None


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
