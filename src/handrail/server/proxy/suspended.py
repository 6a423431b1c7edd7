"""Asks a stateless client for input in the middle of a request.

The work stays suspended here while the client is sent `input_required`, and its retry resumes it.
So a call passes the pipeline once however many rounds it takes, and a state works only once.
"""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from handrail.server.proxy.caller import Caller
from handrail.server.proxy.peer import spawn
from handrail.server.proxy.protocol import Json, object_at

_PATIENCE_S = 600
_MOST_SUSPENDED = 1000


class _Work:
    task: asyncio.Task[Json]

    def __init__(self, caller: Caller, identity: list[Any]) -> None:
        self.caller, self.identity = caller, identity
        self.questions: dict[str, tuple[Json, asyncio.Future[Json]]] = {}
        self.has_news = asyncio.Event()

    async def ask(self, questions: dict[str, Json]) -> dict[str, Json]:
        answers = {key: asyncio.Future[Json]() for key in questions}
        self.questions |= {key: (questions[key], answers[key]) for key in questions}
        self.has_news.set()
        try:
            return {key: await answer for key, answer in answers.items()}
        finally:
            for key in questions:
                self.questions.pop(key, None)

    def resume(self, caller: Caller, answers: Json) -> None:
        self.caller.channel, self.caller.meta = caller.channel, caller.meta
        for key in self.questions.keys() & answers.keys():
            if not (answer := self.questions.pop(key)[1]).done():
                answer.set_result(answers[key])


class Suspensions:
    def __init__(self) -> None:
        self._suspended: dict[str, tuple[_Work, asyncio.TimerHandle]] = {}

    async def serve(
        self,
        caller: Caller,
        method: str,
        params: Json,
        handler: Callable[[Caller, Json], Coroutine[Any, Any, Json]],
    ) -> Json:
        identity = [
            caller.run.conversation.id,
            method,
            *map(params.get, ("name", "uri", "arguments")),
        ]
        if (state := params.get("requestState")) is None:
            work = _Work(caller, identity)
            caller.suspend, work.task = work.ask, spawn(handler(caller, params))
            work.task.add_done_callback(lambda _: work.has_news.set())
        elif state in self._suspended and self._suspended[state][0].identity == identity:
            work = self._take(state)
            work.resume(caller, object_at(params, "inputResponses"))
        else:
            raise MCPError(
                INVALID_PARAMS,
                "The requestState is unknown, used, expired, or belongs to another request.",
            )
        try:
            while not (work.task.done() or work.questions):
                work.has_news.clear()
                await work.has_news.wait()
        except asyncio.CancelledError:
            work.task.cancel()
            raise
        return work.task.result() if work.task.done() else self._suspend(work)

    def close(self) -> None:
        for state in list(self._suspended):
            self._abandon(state)

    def _suspend(self, work: _Work) -> Json:
        if len(self._suspended) >= _MOST_SUSPENDED:
            self._abandon(next(iter(self._suspended)))
        state = secrets.token_urlsafe(24)
        timer = asyncio.get_running_loop().call_later(_PATIENCE_S, self._abandon, state)
        self._suspended[state] = work, timer
        questions = {key: question for key, (question, _) in work.questions.items()}
        return {"resultType": "input_required", "inputRequests": questions, "requestState": state}

    def _take(self, state: str) -> _Work:
        work, timer = self._suspended.pop(state)
        timer.cancel()
        return work

    def _abandon(self, state: str) -> None:
        self._take(state).task.cancel()
