"""From a message's bytes to its reply: the ordered checks, then the method."""

from typing import Any
lazy import asyncio
lazy from copy import copy

import msgspec

from openapi_mcp.errors import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    UNSUPPORTED_REVISION,
    Refusal,
)
from openapi_mcp.jsontext import decode, encode
from openapi_mcp.pipeline import Pipeline
from openapi_mcp.pipeline.observing import outcome_of
from openapi_mcp.primitives.context import CAPABILITIES, Context, InputRequired
from openapi_mcp.primitives.registry import Registry
from openapi_mcp.primitives.result import Result
from openapi_mcp.protocol import routing
from openapi_mcp.protocol.messages import (
    ACCEPTED,
    ASSUMED,
    NATIVE,
    OLDER,
    REVISION,
    SERVER_INFO,
    Params,
    Reply,
    Request,
    id_of,
    parsed,
    refused,
    request_in,
)
from openapi_mcp.protocol.methods import About, Methods
from openapi_mcp.protocol.rounds import Rounds
from openapi_mcp.settings import Settings
from openapi_mcp.text import clip
lazy from openapi_mcp.log import log

_ANSWERED_AT_ONCE = frozenset(
    {"initialize", "ping", "server/discover", "tools/list", "prompts/list", "resources/list"}
    | {"resources/templates/list"}
)
CANCELLED = "notifications/cancelled"
_NO_BATCHES = f"Only revision {ASSUMED} has batches."
_ORDINARY = (METHOD_NOT_FOUND, INVALID_PARAMS, MISSING_CAPABILITY)


class Dispatcher:
    def __init__(
        self,
        about: About,
        settings: Settings,
        registry: Registry,
        pipeline: Pipeline,
        private: bool,
    ) -> None:
        self.settings = settings
        self.pipeline = pipeline
        self.methods = Methods(about, settings, registry, pipeline, private)
        self.registry = registry
        audience = f"{about.name} {settings.path}"
        self._rounds = Rounds(settings.signing_key, audience, settings.limits.input_seconds)
        self._complete = {"resultType": "complete", "_meta": {SERVER_INFO: self.methods.info}}

    def receive(self, data: bytes, context: Context) -> Reply | Request | list[bytes]:
        """The reply, if it needs no waiting; otherwise a request or a batch to give to `answer`.

        This needs no event loop, so a stdio server can list its tools before it has one.
        """
        try:
            message = parsed(data, self.settings.limits.nesting)
            if type(message) is list:
                return self._checked_batch(message, data, context)
        except Refusal as refusal:
            return refused(refusal, None, context.header("mcp-protocol-version") or "")
        return self._received(message, data, context)

    async def answer(self, request: Request | list[bytes], context: Context) -> Reply:
        if isinstance(request, list):
            return await self._answer_batch(request, context)
        if request.id is None:
            return ACCEPTED
        try:
            try:
                if "inputResponses" in request.params or "requestState" in request.params:
                    self._rounds.resume(request, context)
                work: Any = self._method(request)(request, context)
                result = await work
            except InputRequired as needed:
                result = self._rounds.suspend(needed.requests, request, context)
            return self._reply(request, result.to_wire() if type(result) is Result else result)
        except Exception as error:
            return self._failure(error, request)

    async def respond(self, data: bytes, context: Context) -> Reply:
        """Both steps, for a caller in this process, who may look at the audit log next."""
        received = self.receive(data, context)
        reply = received if isinstance(received, Reply) else await self.answer(received, context)
        self.pipeline.observers.flush()
        return reply

    def _received(self, message: Any, data: bytes, context: Context) -> Reply | Request:
        request = None
        try:
            if not (request := request_in(message)):
                return ACCEPTED
            self._check(request, message, data, context)
            context.meta = request.meta
            if request.id is None:
                return request if request.method == CANCELLED else ACCEPTED
            if request.method not in _ANSWERED_AT_ONCE:
                return request
            result: Any = self._method(request)(request, context)
            return self._reply(request, result)
        except Exception as error:
            if request is None:
                revision = context.header("mcp-protocol-version") or ""
                request = Request(id_of(message), "", {}, {}, revision)
            elif request.id is None and context.headers is None:
                return ACCEPTED  # a notification gets no answer, and only HTTP has a status
            return self._failure(error, request)

    def _check(self, request: Request, message: Any, data: bytes, context: Context) -> None:
        headers, strict = context.headers, self.settings.strict
        declared = request.meta.get(REVISION)
        request.revision = revision = str(declared or context.header("mcp-protocol-version") or "")
        if headers is not None:
            name = request.params.get("name") if request.method == "tools/call" else None
            tool = self.registry.tools.get(name) if type(name) is str else None
            mirrors = tool.mirrors if tool else {}
            try:
                routing.check_headers(request, headers, mirrors, strict)
                routing.check_keys(data, message, mirrors)
            except Refusal as refusal:
                labels = tool.labels if tool else None
                self.pipeline.observers.record(context, labels, *outcome_of(refusal))
                raise
        if strict and request.method == "initialize" and not revision:
            revision = str(request.params.get("protocolVersion"))
        if revision and revision != NATIVE and revision not in self.methods.revisions(context):
            facts = {"supported": self.methods.revisions(context), "requested": revision}
            raise Refusal(UNSUPPORTED_REVISION, "Unsupported protocol version.", data=facts)
        if strict and request.id is not None:
            request.revision = NATIVE
            if declared is None or type(request.meta.get(CAPABILITIES)) is not dict:
                raise Refusal(INVALID_PARAMS, f"params._meta needs {REVISION} and {CAPABILITIES}.")

    def _method(self, request: Request) -> Any:
        if method := self.methods.find(request):
            return method
        raise Refusal(METHOD_NOT_FOUND, f"Method not found: {clip(request.method)}", status=404)

    def _reply(self, request: Request, result: Params) -> Reply:
        if request.revision == NATIVE:
            own_meta = result.get("_meta")
            result = self._complete | result
            if own_meta:
                result["_meta"] = {SERVER_INFO: self.methods.info, **own_meta}
        return Reply(encode({"jsonrpc": "2.0", "id": request.id, "result": result}))

    def _failure(self, error: Exception, request: Request) -> Reply:
        if not isinstance(error, Refusal):
            log.error("%s failed", request.method, exc_info=error)
            error = Refusal(INTERNAL_ERROR, "Internal error. The server's log has it.", status=200)
        reply = refused(error, request.id, request.revision)
        # Older clients read a 404 as a lost session, and the body of no other status but 200.
        if request.revision in OLDER and error.code in _ORDINARY and request.id is not None:
            reply.status = 200
        return reply

    def _checked_batch(self, messages: list[Any], data: bytes, context: Context) -> list[bytes]:
        revision, most = context.header("mcp-protocol-version"), self.settings.limits.batch
        if self.settings.strict or revision not in (None, ASSUMED):
            raise Refusal(INVALID_REQUEST, _NO_BATCHES)
        if not 0 < len(messages) <= most:
            raise Refusal(INVALID_REQUEST, f"A batch has 1 to {most} messages (limits.batch).")
        return list(map(bytes, msgspec.json.decode(data, type=list[msgspec.Raw])))

    async def _answer_batch(self, messages: list[bytes], context: Context) -> Reply:
        contexts = [copy(context) for _ in messages]
        received = [
            self._received(decode(one), one, own)
            for one, own in zip(messages, contexts, strict=True)
        ]
        if any(own.meta.get(REVISION, ASSUMED) != ASSUMED for own in contexts):
            return refused(Refusal(INVALID_REQUEST, _NO_BATCHES))
        for one in received:
            if isinstance(one, Reply) and one.refusal and one.refusal.code == HEADER_MISMATCH:
                return one

        async def settled(one: Reply | Request, own: Context) -> bytes:
            return (one if isinstance(one, Reply) else await self.answer(one, own)).body

        answers = await asyncio.gather(*map(settled, received, contexts, strict=True))
        bodies = list(filter(None, answers))
        return Reply(b"[%s]" % b",".join(bodies)) if bodies else ACCEPTED
