"""A tool call in a host's hands: run sync or async, alone or in a batch, with the one approval loop."""

import contextvars
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from handrail.engine.outcomes import Asker, CallResult
from handrail.engine.tool import pipeline
from handrail.engine.tool.call import Call
from handrail.engine.tool.running import RUNNING, Running
from handrail.engine.turns import HELD, Turn
from handrail.errors import ApprovalPending, GuardError
from handrail.steps import Blocking, Steps, arun, run

_MOST_THREADS = 16
# The event loop keeps only weak references to tasks.
_orphans: set[Any] = set()


class GuardedCall:
    """A call that has yet to go through the pipeline, which it does once."""

    def __init__(self, call: Call) -> None:
        self._call, self._progress = call, pipeline.begin(call)
        self._is_judged = False
        self._early_refusal: GuardError | None = None

    @property
    def is_mutation(self) -> bool:
        return self._call.is_mutation

    @property
    def is_registered(self) -> bool:
        """Whether its tool is a function under `@guard.tool`."""
        return self._call.registered is not None

    @property
    def has_run(self) -> bool:
        return self._progress.execution.has_run

    @property
    def was_edited(self) -> bool:
        """Whether a reviewer changed its arguments."""
        return bool(self._progress.consent.edits)

    @property
    def is_running(self) -> bool:
        """Whether this code runs inside its tool."""
        running = RUNNING.get()
        return running is not None and running.call is self._call

    def will_wait(self) -> Steps[bool]:
        """Judge it now, for a host that must know that before it starts a call. `run` goes on."""
        try:
            yield from pipeline.judge(self._call, self._progress)
        except GuardError as error:
            self._early_refusal = error
        self._is_judged = True
        return isinstance(self._early_refusal, ApprovalPending)

    def run(self, asker: Asker | None = None) -> Steps[CallResult]:
        """If it needs approval, `asker` is asked. After an answer it is tried again."""
        result: CallResult = yield Blocking(self.finish, twin=self.afinish)
        call, operator = self._call, self._call.services.operator
        if not (asker and result.pending):
            return result
        if not (yield from operator.put_to(asker, result.pending.request_id)):
            return result
        # It now runs only if approved, though what held it may be gone.
        again = GuardedCall(replace(call, tool=replace(call.tool, needs_approval=True)))
        return (yield from again.run(asker))

    def finish(self) -> CallResult:
        """Run it on this thread."""
        self.require_sync()
        return run(self._steps(self._join_queue()))

    async def afinish(self) -> CallResult:
        """If the caller is cancelled, a tool that has started runs on, and its entry is written."""
        import asyncio

        async def drive() -> CallResult:
            turn = self._join_queue()
            return await arun(self._steps(turn), lambda: bool(turn or HELD.get()))

        task = asyncio.create_task(drive())
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self._call.is_abandoned = True
            _orphans.add(task)
            task.add_done_callback(_orphans.discard)
            raise

    def require_sync(self) -> None:
        if self._call.is_coroutine:
            cause = f"'{self._call.tool.name}' is async, and this call is not."
            raise GuardError("INTERNAL", cause, "Use acall, arun or acall_many.")

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """For the rest of a call that was admitted before something inside it paused."""
        outer = RUNNING.set(Running(self._call, self._call.run))
        try:
            yield
        finally:
            RUNNING.reset(outer)

    def _join_queue(self) -> Turn | None:
        """A session's mutations run in order. A shared run serves many users, so few need wait."""
        call = self._call
        is_verified = call.registered and call.registered.verifier
        return (
            call.run.turns.join()
            if is_verified or (call.is_mutation and call.run.is_session)
            else None
        )

    def _steps(self, turn: Turn | None) -> Steps[CallResult]:
        judged = (
            self._earlier_verdict()
            if self._is_judged
            else pipeline.judge(self._call, self._progress)
        )
        return pipeline.finish(self._call, self._progress, judged, turn)

    def _earlier_verdict(self) -> Steps[None]:
        yield from ()
        if self._early_refusal:
            raise self._early_refusal


def batches(calls: Iterable[GuardedCall]) -> Iterator[list[GuardedCall]]:
    """Reads that follow one another go together; a mutation goes alone."""
    for is_mutation, group in groupby(calls, key=lambda call: call.is_mutation):
        neighbours = list(group)
        yield from ([call] for call in neighbours) if is_mutation else [neighbours]


def run_together(calls: list[GuardedCall]) -> Steps[list[CallResult]]:
    def in_threads() -> list[CallResult]:
        if len(calls) == 1:
            return [calls[0].finish()]
        with ThreadPoolExecutor(min(len(calls), _MOST_THREADS)) as pool:
            futures = [pool.submit(contextvars.copy_context().run, call.finish) for call in calls]
            return [future.result() for future in futures]

    async def in_tasks() -> list[CallResult]:
        import asyncio

        return await asyncio.gather(*(call.afinish() for call in calls))

    results: list[CallResult] = yield Blocking(in_threads, twin=in_tasks)
    return results


def run_all(calls: list[GuardedCall], is_async: bool) -> Steps[list[CallResult]]:
    """Every outcome, in order. Once a call has run, a failure of the guard cannot lose its result."""
    results: list[CallResult] = []
    for call in () if is_async else calls:
        call.require_sync()
    for batch in batches(calls):
        try:
            results += yield from run_together(batch)
        except GuardError as error:
            if not results:
                raise
            results += [CallResult.failed(error, call.has_run) for call in calls[len(results) :]]
            break
    return results
