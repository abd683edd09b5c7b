"""`asyncio.timeout` for the path of a call, where its timer would cost a tenth of the time.

Nearly every deadline is dropped long before it comes, so all of a loop's share one timer.
"""

from math import inf
from threading import local
from time import monotonic
from types import TracebackType
lazy import asyncio


class Deadline:
    """`with Deadline(moment):` raises TimeoutError in the current task at that `monotonic()`."""

    expired = False

    def __init__(self, moment: float) -> None:
        self.moment = moment

    def __enter__(self) -> Deadline:
        task = asyncio.current_task()
        assert task is not None
        clock = _current.clock
        if clock is None or clock.loop is not task.get_loop():
            clock = _current.clock = _Clock(task.get_loop())
        self._waiting = clock.waiting
        self._waiting[self] = self._task = task
        if self.moment < clock.next_look:
            clock.look_at(self.moment)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if not self.expired:
            del self._waiting[self]
        elif not self._task.uncancel() and kind is asyncio.CancelledError:
            raise TimeoutError from error


class _Clock:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.waiting: dict[Deadline, asyncio.Task[object]] = {}
        self.next_look = inf
        self._timer: asyncio.TimerHandle | None = None

    def look_at(self, moment: float) -> None:
        if self._timer:
            self._timer.cancel()
        self.next_look = moment
        self._timer = self.loop.call_later(max(moment - monotonic(), 0.001), self._look)

    def _look(self) -> None:
        now, self.next_look = monotonic(), inf
        for deadline in [one for one in self.waiting if one.moment <= now]:
            deadline.expired = True
            self.waiting.pop(deadline).cancel()
        if self.waiting:
            self.look_at(min(one.moment for one in self.waiting))


class _Current(local):
    clock: _Clock | None = None


_current = _Current()
