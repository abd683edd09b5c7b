"""Calling the real API, through the same path as `tools/call`, to see whether it has drifted."""

from collections.abc import Callable, Iterator
from typing import Any

from openapi_mcp.contract import examples
from openapi_mcp.contract.examples import Arguments, Things
from openapi_mcp.contract.findings import Finding
from openapi_mcp.contract.judge import Judge, Verdict
from openapi_mcp.document.model import Document, Route
from openapi_mcp.errors import Refusal, ToolError
from openapi_mcp.rules import Rules
from openapi_mcp.server import Server
from openapi_mcp.text import clip
from openapi_mcp.upstream.messages import Request, Response, Sender
from openapi_mcp.upstream.tool import ApiTool


class _Recorder:
    """A sender that keeps a call's first request and last response."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self.exchanges: list[tuple[Request, Response]] = []

    async def send(self, request: Request, response: Response) -> None:
        await self._sender.send(request, response)
        self.exchanges.append((request, response))

    async def close(self) -> None:
        await self._sender.close()


class LiveCheck:
    def __init__(self, server: Server, documents: dict[str, Document]) -> None:
        """`documents` is by prefix. The server must be in `tools` mode."""
        self._server = server
        self._documents = documents
        self._routes = {
            (p, route.at): route for p, one in documents.items() for route in one.routes
        }
        self.tools = sorted(server.assembly.operations.values(), key=_order)
        self._writes = Rules(server.settings.writes)
        self._writes.require_matches("--writes", [tool.labels for tool in self.tools])
        self._seen = {prefix: Things() for prefix in documents}
        self._created = {prefix: Things() for prefix in documents}
        self._recorders = {}
        for api in server.assembly.apis:
            api.link.sender = self._recorders[api.catalogue.prefix] = _Recorder(api.link.sender)
        self.exercised = 0

    async def findings(self, advance: Callable[[], None]) -> list[Finding]:
        found = []
        async with self._server:
            for tool in self.tools:
                place = tool.api.catalogue.places[tool.name]
                found += [Finding(*one, place, tool.name) for one in await self._verdicts(tool)]
                advance()
        if not self.exercised:
            top = (next(iter(self._documents.values())).references.location,)
            found.append(
                Finding("nothing-exercised", "no call succeeded, so nothing was checked", top)
            )
        return found

    async def _verdicts(self, tool: ApiTool) -> list[Verdict]:
        operation, prefix = tool.operation, tool.api.catalogue.prefix
        if operation.effect != "read" and not self._writes.match(tool.labels):
            return [("not-exercised", "it is a write that --writes does not name")]
        route, recorder = self._route(tool), self._recorders[prefix]
        recorder.exchanges.clear()
        try:
            arguments, guessed = self._arguments(tool)
            result = await self._server.call_tool(tool.name, tool.validate(arguments))
        except (ToolError, Refusal) as error:
            return [("not-exercised", clip(str(error), 300))]
        own = [one for one in recorder.exchanges if _is_call(one[0], tool)]
        if not own:
            said = clip(result["content"][0].get("text", ""), 300)
            return [("not-exercised" if said.startswith("Invalid") else "live-call-failed", said)]
        request, response = own[0][0], own[-1][1]
        if _says_nothing(response.status, guessed):
            return [("not-exercised", f"the API answered {response.status}")]
        try:
            verdicts = list(Judge(self._documents[prefix], route).verdicts(request, response))
        except Exception as error:  # openapi-core assumes a valid document
            return [("invalid-document", f"its answer cannot be judged: {clip(repr(error))}")]
        if response.status < 300:
            self.exercised += 1
            self._learn(tool, arguments, result.get("structuredContent"))
        elif response.status >= 500 and not verdicts:
            verdicts.append(("live-status", f"the API answered {response.status}"))
        elif not verdicts:
            verdicts.append(("not-exercised", f"the API answered {response.status}"))
        return verdicts

    def _route(self, tool: ApiTool) -> Route:
        return self._routes[tool.api.catalogue.prefix, tool.api.catalogue.places[tool.name]]

    def _learn(self, tool: ApiTool, arguments: Arguments, answer: Any) -> None:
        operation, prefix = tool.operation, tool.api.catalogue.prefix
        used = {
            w.name: arguments[n]
            for n, w in operation.parameters.items()
            if n in arguments and w.location == "path"
        }
        self._seen[prefix].learn(operation.path, used, answer)
        if operation.method == "POST":
            self._created[prefix].learn(operation.path, used, answer)

    def _arguments(self, tool: ApiTool) -> tuple[Arguments, bool]:
        """What the call needs, and whether any of it is a guess at what exists."""
        operation, prefix = tool.operation, tool.api.catalogue.prefix
        route, refs = self._route(tool), self._documents[prefix].references
        # Nothing that was there before the check is deleted on the strength of a listing.
        things = (self._created if operation.effect == "destructive" else self._seen)[prefix]
        known: Arguments = {}
        for wire in operation.parameters.values():
            known |= (
                things.from_parent(operation.path, wire.name) if wire.location == "path" else {}
            )
        arguments, guessed = {}, bool(tool.fixed)
        required = tool.whole_schema.get("required", ())
        for name in (name for name in operation.parameters if name in required):
            wire = operation.parameters[name]
            is_known = wire.location == "path" and wire.name in known
            values = [known[wire.name]] if is_known else []
            for one in (one for one in route.inputs if one.wire == wire):
                values += examples.written_examples(one.node, one.at, refs)
                values += examples.schema_examples(one.schema, one.schema_at, refs)
            arguments[name] = next(
                _fitting(tool, name, [*values, *things.anywhere(wire.name)]), None
            )
            guessed = guessed or not is_known
            if arguments[name] is None:
                raise ToolError(f"no example or earlier answer gives a value for {name}")
        if media := examples.sent_media(tool, route):
            bodies = [*examples.written_examples(media.node, media.at, refs)]
            bodies += examples.schema_examples(media.schema, media.schema_at, refs)
            for body in bodies:
                candidate = examples.body_arguments(tool, body) | arguments
                candidate = {
                    name: one for name, one in candidate.items() if name not in tool.hidden
                }
                if tool.checker.accepts(candidate):
                    return candidate, True
        return arguments, guessed


def _order(tool: ApiTool) -> tuple[bool, int, int]:
    """What yields ids comes before what needs them, and deletes come last, the deepest first."""
    operation = tool.operation
    depth, deletes = operation.path.count("{"), operation.effect == "destructive"
    step = 0 if operation.effect == "read" else 1
    return deletes, -depth if deletes else depth, step


def _is_call(request: Request, tool: ApiTool) -> bool:
    """Rather than a request for a token."""
    return all(request.url != getattr(one, "endpoint", "") for one in tool.api.link.grants.values())


def _says_nothing(status: int, guessed: bool) -> bool:
    """Whether a status is about our credentials or our guess, rather than about the contract."""
    return status in (401, 403, 429) or (guessed and status in (400, 404, 409, 410, 422))


def _fitting(tool: ApiTool, name: str, values: list[Any]) -> Iterator[Any]:
    for value in (one for one in values if one is not None):
        for form in (value, str(value)):
            read = tool.checker.read({name: form})[name]
            if tool.field_checker(name).accepts({name: read}):
                yield read
