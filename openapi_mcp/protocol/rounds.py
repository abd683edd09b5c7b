"""Multi round-trip input. The client carries the state, signed, so any worker can take it up."""

import os
from time import time
from typing import Any
lazy import hashlib
lazy import hmac
lazy from base64 import urlsafe_b64decode, urlsafe_b64encode

from openapi_mcp.errors import INVALID_PARAMS, MISSING_CAPABILITY, Refusal
from openapi_mcp.jsontext import canonical, decode, encode
from openapi_mcp.primitives.context import Context
from openapi_mcp.protocol.messages import NATIVE, Params, Request

_CAPABILITY_FOR = {
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
}


class Rounds:
    def __init__(self, key: str, audience: str, seconds: float) -> None:
        """Without a key, state is good in this process only."""
        self._key = key.encode() or os.urandom(32)
        self._audience = audience
        self._seconds = seconds

    def resume(self, request: Request, context: Context) -> None:
        """Give the context what the client has answered, in this round and earlier ones."""
        answers = request.table("inputResponses")
        if not all(type(answer) is dict for answer in answers.values()):
            raise Refusal(INVALID_PARAMS, "Each of params.inputResponses must be an object.")
        if request.params.get("requestState") is not None:
            payload, _, signature = request.text("requestState").encode().rpartition(b".")
            if not hmac.compare_digest(signature, self._signature(payload, request, context)):
                raise Refusal(INVALID_PARAMS, "requestState is not ours, or not for this request.")
            expiry, context.round_id, earlier = decode(urlsafe_b64decode(payload))
            if expiry < time():
                raise Refusal(INVALID_PARAMS, "requestState has expired. Make the request afresh.")
            answers = answers | earlier
        context.answers = answers

    def suspend(self, asked: dict[str, Any], request: Request, context: Context) -> Params:
        """The result that asks for input, or a Refusal if this client cannot give it."""
        missing: Params = {}
        for one in asked.values():
            name = _CAPABILITY_FOR.get(one.get("method", ""), "")
            declared = context.capabilities.get(name) if request.revision == NATIVE else None
            mode = one.get("params", {}).get("mode", "form")
            if not isinstance(declared, dict):
                missing[name] = {}
            elif name == "elicitation" and mode not in (declared or {"form": {}}):
                missing[name] = {mode: {}}
        if missing:
            raise Refusal(
                MISSING_CAPABILITY,
                f"This request needs input from a {NATIVE} client with: {', '.join(missing)}.",
                data={"requiredCapabilities": missing},
            )
        state = [time() + self._seconds, os.urandom(16).hex(), context.answers]
        payload = urlsafe_b64encode(encode(state))
        signed = b"%s.%s" % (payload, self._signature(payload, request, context))
        return {
            "resultType": "input_required",
            "inputRequests": asked,
            "requestState": signed.decode(),
        }

    def _signature(self, payload: bytes, request: Request, context: Context) -> bytes:
        subject = [request.params.get(key) or None for key in ("name", "uri", "arguments")]
        bound = canonical([self._audience, context.caller.name, request.method, subject])
        return hmac.new(self._key, payload + b"." + bound, hashlib.sha256).hexdigest().encode()
