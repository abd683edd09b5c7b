"""Running one operation: build the request, call the API, read the response."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

from openapi_mcp.errors import ConfigError, ToolError
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import Result, text_block
from openapi_mcp.primitives.tool import MAY_HAVE_HAPPENED
from openapi_mcp.text import HEADER_BREAKERS, names_secret
from openapi_mcp.upstream.building import RequestBuilder
from openapi_mcp.upstream.calling import Call
from openapi_mcp.upstream.credentials import Plan, Stored
from openapi_mcp.upstream.masking import MASK, header_secrets, masked, masked_text
from openapi_mcp.upstream.messages import Request, SendFailure
from openapi_mcp.upstream.paging import Pager
from openapi_mcp.upstream.results import ResultReader
lazy from openapi_mcp.upstream.tool import ApiTool

type Arguments = dict[str, Any]

_HIDDEN = "MASKED"


class Proxy:
    def __init__(self, tool: ApiTool) -> None:
        self._tool = tool
        self._api = api = tool.api
        operation, settings = tool.operation, api.settings
        try:
            url = api.url_for(operation.servers)
        except ConfigError as error:
            raise ToolError(f"This tool cannot be called: {error}") from error
        reserved = [scheme.name for scheme in api.catalogue.schemes.values()]
        self._builder = RequestBuilder(
            operation, api.definitions, url, api.headers, reserved, api.folder
        )
        budget = None if settings.output_schemas else settings.result_budget
        self._reader = ResultReader(operation, Pager(operation, self._if_valid), budget, api.folder)
        self._security = api.catalogue.security_of(operation)
        self._plans: dict[tuple[str, ...], Plan] = {}
        named = [*api.headers.items(), *parse_qsl(urlsplit(url).query)]
        self._secrets = tuple(one for pair in named for one in header_secrets(*pair))
        self._secrets += tuple(str(one) for name, one in tool.fixed.items() if names_secret(name))

    def prepared(self, arguments: Arguments, context: Context) -> Call:
        api, fixed = self._api, self._tool.fixed
        request = self._builder.build(arguments | fixed if fixed else arguments)
        request.secrets, request.scope = self._secrets, context.scope
        if context.trace:
            request.headers |= context.trace
        forwarded: tuple[str, ...] = ()
        for target, source in api.forwarded.items():
            if (value := context.header(source)) and not HEADER_BREAKERS.search(value):
                request.headers[target] = value
                request.secrets += header_secrets(target, value)
                forwarded += (target,)
        if forwarded not in self._plans:
            self._plans[forwarded] = api.credentials.plan(self._security, forwarded)
        return Call(request, self._plans[forwarded], context, api.settings.limits)

    async def preview(self, arguments: Arguments) -> Request:
        """The request with no secret in it, however short. No token is fetched for it."""
        stand_in = Stored(_HIDDEN, "")
        call = self.prepared(arguments, Context())
        call.plan = [(scheme, stand_in) for scheme, _ in call.plan]
        request = await call.authenticated()
        for name, value in request.headers.items():
            is_basic = name == "authorization" and value.startswith("Basic ")
            if is_basic or (name in self._api.headers and header_secrets(name, value)):
                scheme, space, _ = value.partition(" ")
                request.headers[name] = f"{scheme} " * bool(space and scheme.isalpha()) + _HIDDEN
        request.url = masked_text(request.url, self._secrets).replace(MASK, _HIDDEN)
        request.body = request.body and masked(request.body, self._secrets)
        return request

    async def run(self, arguments: Arguments, context: Context) -> Result:
        try:
            call = self.prepared(arguments, context)
        except ToolError as error:
            return Result.failure(str(error), "invalid")
        try:
            response = await call.run(self._api.link.sender)
        except ToolError as error:
            return Result.failure(str(error), "not_done")
        except SendFailure as failure:
            if call.request.repeatable or not call.reached:
                return Result.failure(f"The call failed: {failure}.", "not_done")
            return Result.failure(f"The call failed: {failure}. {MAY_HAVE_HAPPENED}", "unknown")
        result = self._reader.result(call.request, response, arguments)
        refused = response.status in (401, 403)
        if refused and (ways := self._api.credentials.wanted(self._security, call.request.headers)):
            result.content.append(text_block(f"No credential is set: {' or '.join(ways)}."))
        return self._held_to_schema(result) if self._tool.operation.output_schema else result

    def _held_to_schema(self, result: Result) -> Result:
        """Clients throw away any structured content that does not fit, an error's too."""
        if faults := self._tool.output_faults(result):
            said = f"The API answered {result.status}, but not as its document says. {faults[0]}"
            result.content.insert(0, text_block(said))
            result.outcome = "error"
        if result.outcome != "ok":
            result.structured = None
        return result

    def _if_valid(self, arguments: Arguments) -> Arguments | None:
        try:
            return self._tool.validate(arguments)
        except ToolError:
            return None
