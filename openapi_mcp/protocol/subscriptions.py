"""`subscriptions/listen`: changes as they happen, at most once, within bounds."""

from collections.abc import Callable
from contextlib import suppress
lazy import asyncio

from openapi_mcp.errors import INVALID_PARAMS, INVALID_REQUEST, Refusal
from openapi_mcp.primitives import registry as changes
from openapi_mcp.primitives.context import Context, notification
from openapi_mcp.primitives.registry import Registry
from openapi_mcp.protocol.messages import Params, Request
from openapi_mcp.rules import Labels
from openapi_mcp.settings import Limits

SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
_MOST_URIS = 1000
_LISTS = {
    "toolsListChanged": ("tools", changes.TOOLS_CHANGED),
    "promptsListChanged": ("prompts", changes.PROMPTS_CHANGED),
    "resourcesListChanged": ("resources", changes.RESOURCES_CHANGED),
}


class Subscriptions:
    def __init__(self, registry: Registry, limits: Limits) -> None:
        self._registry = registry
        self._limits = limits
        self._enders: dict[int, Callable[[], None]] = {}

    def end(self, request: Request | None = None) -> None:
        """End one subscription, or all of them, gracefully."""
        for key, end in self._enders.items():
            if request is None or key == id(request):
                end()

    def agreed(
        self, request: Request, offered: Params, may_read: Callable[[Labels], bool]
    ) -> Params:
        """The part of the request's filter that is honoured. `offered` is the capabilities."""
        wanted = request.table("notifications")
        agreed: Params = {
            key: True
            for key, (capability, _) in _LISTS.items()
            if wanted.get(key) is True and offered.get(capability, {}).get("listChanged")
        }
        uris = wanted.get("resourceSubscriptions") or []
        if type(uris) is not list or len(uris) > _MOST_URIS or {*map(type, uris)} - {str}:
            raise Refusal(INVALID_PARAMS, f"resourceSubscriptions takes up to {_MOST_URIS} URIs.")
        found = {uri: self._registry.find_resource(uri) for uri in uris}
        readable = [uri for uri, one in found.items() if one and may_read(one.labels_at(uri))]
        return agreed | ({"resourceSubscriptions": readable} if readable else {})

    async def listen(self, request: Request, agreed: Params, context: Context) -> Params:
        if not (notify := context.notify):
            raise Refusal(INVALID_REQUEST, "Listening needs a stream: accept text/event-stream.")
        if len(self._enders) >= self._limits.subscriptions:
            raise Refusal.http(503, "Too many listeners (limits.subscriptions).", retryAfter=1)
        meta = {"_meta": {SUBSCRIPTION_ID: request.id}}
        wanted = {(_LISTS[key][1], "") for key in agreed.keys() & _LISTS}
        wanted |= {
            (changes.RESOURCE_UPDATED, uri) for uri in agreed.get("resourceSubscriptions", ())
        }
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        events, room = self._limits.subscription_events, self._limits.subscription_bytes

        def deliver(method: str, uri: str) -> None:
            nonlocal events, room
            data = notification(method, {**meta, "uri": uri} if uri else meta)
            events, room = events - 1, room - len(data)
            if room >= 0 and not ended.is_set():
                notify(data)
            if events <= 0 or room <= 0:
                ended.set()

        def listener(method: str, uri: str) -> None:
            if (method, uri) in wanted:
                loop.call_soon_threadsafe(deliver, method, uri)

        self._enders[id(request)] = ended.set
        self._registry.listeners.add(listener)
        try:
            acknowledged = {**meta, "notifications": agreed}
            notify(notification("notifications/subscriptions/acknowledged", acknowledged))
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), self._limits.subscription_seconds)
        finally:
            ended.set()
            self._registry.listeners.discard(listener)
            del self._enders[id(request)]
        return meta
