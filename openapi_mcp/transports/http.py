"""One server's stateless endpoint, as plain ASGI."""

from collections.abc import Awaitable, Callable, MutableMapping
from time import monotonic
from typing import Any
lazy import asyncio

from openapi_mcp.auth.identity import Identities
from openapi_mcp.auth.perimeter import Perimeter
from openapi_mcp.deadlines import Deadline
from openapi_mcp.errors import INTERNAL_ERROR, INVALID_REQUEST, Refusal
from openapi_mcp.pipeline.observing import outcome_of
from openapi_mcp.primitives.context import LOCAL, Caller, Context, Headers
from openapi_mcp.protocol import routing
from openapi_mcp.protocol.dispatcher import Dispatcher
from openapi_mcp.protocol.messages import NATIVE, Reply, Request, refused
lazy from openapi_mcp.log import log

type Scope = MutableMapping[str, Any]
type Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
type Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
type HeaderPairs = list[tuple[bytes, bytes]]

JSON = (b"content-type", b"application/json")
_EVENT_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
_SINGLE = (b"authorization", b"host", b"origin", b"idempotency-key")
_WATCH_AFTER_SECONDS = 0.05
_MOST_UNSENT_EVENTS = 1000


class Endpoint:
    def __init__(self, dispatcher: Dispatcher, identities: Identities) -> None:
        self.dispatcher = dispatcher
        self.identities = identities
        self.settings = dispatcher.settings
        self._perimeter = Perimeter(self.settings, identities.required)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        extra = self._cors(headers) if b"origin" in headers else []
        try:
            if scope["method"] == "OPTIONS" and extra:
                return await respond(send, 204, b"", extra + _preflight(headers))
            context = await self.admitted(scope, headers)
            if scope["method"] != "POST":
                message = "This endpoint is stateless, and takes only POST."
                refusal = Refusal(INVALID_REQUEST, message, status=405)
                return await respond(send, 405, refused(refusal).body, [JSON, (b"allow", b"POST")])
            data = await self._body(headers, receive)
        except Refusal as refusal:
            return await self.refuse(refusal, scope, send, extra)
        if data is None:
            return None
        received = self.dispatcher.receive(data, context)
        if isinstance(received, Reply):
            reply: Reply | None = received
        elif isinstance(received, Request) and received.revision == NATIVE:
            reply = await _until_disconnect(self._answer(received, context, send, extra), receive)
        else:
            reply = await self._answer(received, context, send, extra)
        return await self._send(reply, scope, send, extra) if reply else None

    async def admitted(self, scope: Scope, headers: dict[bytes, bytes]) -> Context:
        """The context of a request that may be served from where it is, or a Refusal."""
        if len(headers) < len(scope["headers"]):
            _refuse_repeats(scope["headers"])
        address = scope["client"][0] if scope.get("client") else ""
        remote = self._perimeter.is_remote(address, headers)
        if not self.identities.required:
            caller = Caller(f"anonymous:{address}") if remote else LOCAL
        else:
            try:
                caller = await self.identities.caller(headers)
            except Refusal:
                raise
            except Exception as error:
                log.exception("the authenticator failed")
                raise Refusal(INTERNAL_ERROR, "Authentication failed.", status=500) from error
        context = Context(caller, headers, None, None, remote)
        context.scope = scope
        return context

    async def refuse(self, refusal: Refusal, scope: Scope, send: Send, extra: HeaderPairs) -> None:
        """Turn away a request whose message has not been read."""
        context = Context(Caller(""), dict(scope["headers"]))
        context.scope = scope
        self.dispatcher.pipeline.observers.record(context, None, *outcome_of(refusal))
        reply = refused(refusal, None, context.header("mcp-protocol-version") or "")
        await self._send(reply, scope, send, extra)

    def _cors(self, headers: Headers) -> HeaderPairs:
        if not self._perimeter.shares_with(headers[b"origin"].decode("latin-1")):
            return []
        return [
            (b"access-control-allow-origin", headers[b"origin"]),
            (b"access-control-expose-headers", b"WWW-Authenticate, Retry-After"),
            (b"vary", b"Origin"),
        ]

    async def _body(self, headers: Headers, receive: Receive) -> bytes | None:
        """None if the client has left."""
        limits, declared = self.settings.limits, headers.get(b"content-length", b"")
        size = int(declared) if declared.isdigit() else 0
        chunks, received = [], 0
        try:
            with Deadline(monotonic() + limits.request_seconds):
                while size <= limits.request_size:
                    message = await receive()
                    if message["type"] != "http.request":
                        return None
                    chunks.append(message.get("body", b""))
                    size = received = received + len(chunks[-1])
                    if not message.get("more_body") and size <= limits.request_size:
                        return b"".join(chunks)
        except TimeoutError:
            raise Refusal.http(408, "The request is too slow (limits.request_seconds).") from None
        raise Refusal.http(413, f"Over {limits.request_size:,} bytes (limits.request_size).")

    def _answer(
        self, request: Request | list[bytes], context: Context, send: Send, extra: HeaderPairs
    ) -> Awaitable[Reply | None]:
        if isinstance(request, Request) and _wants_stream(request, context):
            return self._streamed(request, context, send, extra)
        return self.dispatcher.answer(request, context)

    async def _streamed(
        self, request: Request, context: Context, send: Send, extra: HeaderPairs
    ) -> Reply | None:
        """An event stream from the first notification on. A reply before that is given back."""
        events: asyncio.Queue[bytes | None] = asyncio.Queue()
        room = _MOST_UNSENT_EVENTS + self.settings.limits.subscription_events
        context.notify = lambda data: events.put_nowait(data) if events.qsize() < room else None
        task = asyncio.create_task(self.dispatcher.answer(request, context))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            if (event := await events.get()) is None:
                return task.result()
            start = {"type": "http.response.start", "status": 200, "headers": _EVENT_STREAM + extra}
            await send(start)
            while event is not None:
                await send({**_event(event), "more_body": True})
                event = await events.get()
            await send(_event(task.result().body))
            return None
        finally:
            if request.revision == NATIVE:
                task.cancel()

    def _send(self, reply: Reply, scope: Scope, send: Send, extra: HeaderPairs) -> Awaitable[None]:
        headers = [JSON, *extra] if reply.body else extra
        if refusal := reply.refusal:
            if "retryAfter" in refusal.data:
                headers.append((b"retry-after", b"%d" % refusal.data["retryAfter"]))
            if refusal.status == 401 or refusal.data.get("error") == "insufficient_scope":
                challenge = self.identities.challenge(refusal, url_of(scope, scope["path"]))
                headers.append((b"www-authenticate", challenge.encode()))
        return respond(send, reply.status, reply.body, headers)


async def respond(send: Send, status: int, body: bytes, headers: HeaderPairs) -> None:
    if status != 204:
        headers = [*headers, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def url_of(scope: Scope, path: str) -> str:
    host = dict(scope["headers"]).get(b"host", b"localhost").decode("latin-1")
    return f"{scope.get('scheme', 'http')}://{host}{path}"


async def _until_disconnect(work: Awaitable[Reply | None], receive: Receive) -> Reply | None:
    """Cancel the work if the client leaves. Most work ends before anyone needs to watch."""
    task = asyncio.current_task()
    assert task is not None
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        if (await receive())["type"] == "http.disconnect":
            task.cancel()

    loop = task.get_loop()
    timer = loop.call_later(
        _WATCH_AFTER_SECONDS, lambda: watchers.append(loop.create_task(watch()))
    )
    try:
        return await work
    except asyncio.CancelledError:
        if not (watchers and watchers[0].done()) or task.uncancel():
            raise
        return None
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()


def _wants_stream(request: Request, context: Context) -> bool:
    if request.method == "subscriptions/listen":
        return True
    return "progressToken" in request.meta and "text/event-stream" in (
        context.header("accept") or ""
    )


def _event(data: bytes) -> dict[str, Any]:
    return {"type": "http.response.body", "body": b"event: message\ndata: %s\n\n" % data}


def _preflight(headers: Headers) -> HeaderPairs:
    return [
        (b"access-control-allow-methods", b"POST"),
        (b"access-control-allow-headers", headers.get(b"access-control-request-headers", b"")),
        (b"access-control-max-age", b"600"),
    ]


def _refuse_repeats(pairs: HeaderPairs) -> None:
    seen = set()
    for name, _ in pairs:
        if name in seen and routing.is_routing_header(name):
            raise routing.repeated(name)
        if name in seen and name in _SINGLE:
            raise Refusal.http(400, f"The {name.decode().title()} header is repeated.")
        seen.add(name)
