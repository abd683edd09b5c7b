"""The ASGI app: each server's endpoint at its path, with health, metrics and metadata beside."""

from collections.abc import Sequence
from typing import Protocol

from openapi_mcp.auth.identity import METADATA_PATH
from openapi_mcp.errors import OpenApiMcpError, Refusal
from openapi_mcp.jsontext import encode
from openapi_mcp.transports.http import JSON, Endpoint, Receive, Scope, Send, respond, url_of

_PROMETHEUS = (b"content-type", b"text/plain; version=0.0.4; charset=utf-8")


class Served(Protocol):
    @property
    def endpoint(self) -> Endpoint: ...

    def start(self) -> None: ...

    async def aclose(self) -> None: ...


class App:
    def __init__(self, servers: Sequence[Served]) -> None:
        self.servers = servers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "lifespan":
                await self._live(receive, send)
            return
        mount = scope.get("root_path", "")
        path = scope["path"].removeprefix(mount).removesuffix("/")
        for server in self.servers:
            if path == server.endpoint.settings.path:
                await server.endpoint(scope, receive, send)
                return
        route = scope.get("endpoint") is self and "app_root_path" not in scope
        if route or (mount and not path):  # the host application chose the path
            await self.servers[0].endpoint(scope, receive, send)
        elif path == "/healthz":
            await respond(send, 200, b'{"status":"ok"}', [JSON])
        elif not await self._described(path, scope, send):
            paths = [mount + server.endpoint.settings.path for server in self.servers]
            body = encode({"error": f"Not found. The MCP endpoint is {' or '.join(paths)}."})
            await respond(send, 404, body, [JSON])

    async def _described(self, path: str, scope: Scope, send: Send) -> bool:
        for server in self.servers:
            endpoint = server.endpoint
            own = endpoint.settings.path
            if path == "/metrics" and (metrics := endpoint.dispatcher.pipeline.observers.metrics):
                try:
                    await endpoint.admitted(scope, dict(scope["headers"]))
                except Refusal as refusal:
                    await endpoint.refuse(refusal, scope, send, [])
                else:
                    endpoint.dispatcher.pipeline.observers.flush()
                    await respond(send, 200, metrics.text(), [_PROMETHEUS])
                return True
            named = path.removeprefix(METADATA_PATH)
            is_ours = named != path and (named == own or len(self.servers) == 1)
            if is_ours and (found := endpoint.identities.metadata(url_of(scope, named or own))):
                anyone = [
                    (b"access-control-allow-" + kind, b"*") for kind in (b"origin", b"headers")
                ]
                await respond(send, 200, encode(found), [JSON, *anyone])
                return True
        return False

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            for server in self.servers:
                server.start()
        except OpenApiMcpError as error:
            return await send({"type": "lifespan.startup.failed", "message": str(error)})
        await send({"type": "lifespan.startup.complete"})
        await receive()
        for server in self.servers:
            await server.aclose()
        return await send({"type": "lifespan.shutdown.complete"})
