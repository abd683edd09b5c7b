"""The steps of every call, in order: authorise, limit, validate, confirm, run once, audit."""

from collections.abc import Awaitable, Callable, Collection
from time import monotonic
from typing import Any
lazy import asyncio

from openapi_mcp.auth.access import Policy
from openapi_mcp.errors import INTERNAL_ERROR, Refusal, ToolError
from openapi_mcp.pipeline.confirming import Confirmations
from openapi_mcp.pipeline.limiting import RateLimit
from openapi_mcp.pipeline.observing import Observers, outcome_of
from openapi_mcp.pipeline.once import Idempotency, key_of
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import Result
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.rules import Labels
from openapi_mcp.settings import Settings
from openapi_mcp.stores.opening import SharedState
lazy from openapi_mcp.deadlines import Deadline
lazy from openapi_mcp.log import log

type Arguments = dict[str, Any]


class Pipeline:
    def __init__(
        self, name: str, settings: Settings, policy: Policy, forwarded: Collection[str] = ()
    ) -> None:
        """`forwarded` names the headers in which callers bring their own API credentials."""
        self.policy = policy
        self.observers = Observers(name, settings)
        self._state = state = SharedState(name, settings)
        self._rate = RateLimit(settings, state)
        self._confirmations = Confirmations(settings, state)
        self._idempotency = Idempotency(settings, state, forwarded)
        self._timeout = settings.timeout
        self._room = settings.limits.in_flight
        self._writes: set[asyncio.Task[Result]] = set()

    def call(self, tool: Tool, arguments: Arguments, context: Context) -> Awaitable[Result]:
        """A write goes on in a task of its own, so that it ends and is audited whoever leaves."""
        if tool.labels.effect == "read":
            return self._observed_call(tool, arguments, context)
        task = asyncio.create_task(self._observed_call(tool, arguments, context))
        self._writes.add(task)
        task.add_done_callback(self._finished)
        return asyncio.shield(task)

    async def serve[T](
        self, labels: Labels, context: Context, work: Callable[[], Awaitable[T]]
    ) -> T:
        """The same steps for a resource, a prompt or a completion."""
        started, ending = monotonic(), None
        try:
            if self.policy.restricts:
                self.policy.require(context.caller, labels)
            await self._rate.admit(context)
            self._enter()
            try:
                with Deadline(started + self._timeout):
                    return await work()
            finally:
                self._room += 1
        except BaseException as error:
            ending = error
            if isinstance(error, TimeoutError):
                late = f"{labels.name} did not finish in time."
                raise Refusal(INTERNAL_ERROR, late, status=200) from error
            raise
        finally:
            self.observers.record(context, labels, *outcome_of(ending), monotonic() - started)

    async def close(self) -> None:
        if self._writes:
            await asyncio.wait(self._writes)
        await self._state.close()
        self.observers.flush()

    async def _observed_call(self, tool: Tool, arguments: Arguments, context: Context) -> Result:
        started = monotonic()
        context.deadline = started + self._timeout
        span = self.observers.begin(tool.labels, context)
        ending: Result | BaseException | None = None
        try:
            tool, arguments = tool.target(arguments, context)
            if self.policy.restricts and tool.guarded:
                self.policy.require(context.caller, tool.labels)
            if context.remote or self._rate.counts_local_callers:
                await self._rate.admit(context)
            self._enter()
            try:
                ending = await self._run(tool, arguments, context)
            finally:
                self._room += 1
        except ToolError as error:
            ending = Result.failure(str(error), "invalid")
        except BaseException as error:
            ending = error
            raise
        finally:
            if self.observers.active:
                seconds = monotonic() - started
                self.observers.record(context, tool.labels, *outcome_of(ending), seconds, span)
        return ending

    def _run(self, tool: Tool, given: Arguments, context: Context) -> Awaitable[Result]:
        arguments = tool.validate(given)
        confirms = self._confirmations.rules and self._confirmations.obtained(tool, given, context)
        key = key_of(context)
        if not confirms and key is None:
            return _guarded(tool, arguments, context)

        async def run() -> Result:
            if confirms:
                await self._confirmations.spend(context)
            return await _guarded(tool, arguments, context)

        return run() if key is None else self._idempotency.once(key, tool, given, context, run)

    def _enter(self) -> None:
        if self._room <= 0:
            raise Refusal.http(
                503, "Too many calls are in flight (limits.in_flight).", retryAfter=1
            )
        self._room -= 1

    def _finished(self, task: asyncio.Task[Result]) -> None:
        self._writes.discard(task)
        if not task.cancelled():
            task.exception()  # it was audited, and the caller may be gone


async def _guarded(tool: Tool, arguments: Arguments, context: Context) -> Result:
    """A deliberate error reaches the model; any other reaches only the log."""
    try:
        return await tool.run(arguments, context)
    except ToolError as error:
        return Result.failure(str(error))
    except Refusal:
        raise
    except Exception:
        log.exception("tool %s failed", tool.name)
        return Result.failure(f"{tool.name} failed. The server's log has the cause.", "unknown")
