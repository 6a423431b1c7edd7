"""One end of a JSON-RPC connection."""

import asyncio
import logging
import re
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from itertools import count
from typing import Any, NamedTuple, Protocol, TypeVar

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_REQUEST

from handrail.errors import GuardError
from handrail.server.proxy.protocol import (
    Json,
    Unanswered,
    error_fields,
    error_from,
    object_at,
    refusal_from,
)

T = TypeVar("T")
RequestId = int | str
OnRequest = Callable[[RequestId, str, Json], Awaitable[Json]]
_NUMBER = re.compile("[0-9]{1,18}")
log = logging.getLogger("handrail")
# The event loop keeps only weak references to tasks.
_running: set[asyncio.Task[Any]] = set()


class Fault(NamedTuple):
    """Stands where a message should have been. `problem` completes "The upstream ..."."""

    code: int
    problem: str
    id: RequestId | None = None
    may_answer: bool = True
    """False for stray output, such as a banner, which no request is waiting for."""
    was_sent: bool = True


class Sender(Protocol):
    def send(self, message: Json, headers: dict[str, str] | None = None) -> None: ...

    async def drain(self) -> None:
        """Wait until the other end has taken most of what was sent."""


class Link(Sender, Protocol):
    def messages(self) -> AsyncIterator[Json | Fault]: ...

    async def close(self) -> None: ...


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that may outlive whoever waits for it."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()


def on_stop_signal(stop: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)


def as_protocol_error(error: Exception) -> MCPError:
    if isinstance(error, MCPError):
        return error
    if isinstance(error, GuardError):
        return refusal_from(error.to_dict())
    # The message could quote anything, so only the type is told.
    cause = f"The proxy itself failed ({type(error).__name__})."
    log.error(cause)
    return MCPError(INTERNAL_ERROR, f"{cause} Report this to the operator.")


def fault_in(message: Json) -> Fault | None:
    method, params, their_id = message.get("method"), message.get("params"), message.get("id")
    their_id = their_id if type(their_id) in (int, str) else None
    if "method" not in message and ("result" in message or "error" in message):
        return None
    if (
        type(method) is not str
        or message.get("jsonrpc") != "2.0"
        or not (params is None or type(params) is dict)
        or (their_id is None and "id" in message)
    ):
        problem = "sent a message that is not valid JSON-RPC 2.0"
        return Fault(INVALID_REQUEST, problem, their_id, method is None and their_id is not None)
    return None


async def answer_to(their_id: RequestId, result: Awaitable[Json]) -> Json:
    try:
        return {"jsonrpc": "2.0", "id": their_id, "result": await result}
    except Exception as error:
        return {"jsonrpc": "2.0", "id": their_id, "error": error_fields(as_protocol_error(error))}


class Peer:
    """Requests are served side by side; notifications one by one, in order with the answers."""

    def __init__(
        self,
        name: str,
        link: Sender,
        on_notification: Callable[[str, Json], Awaitable[None]],
        *,
        answers_faults: bool = False,
    ) -> None:
        self.name, self.link, self.is_open = name, link, True
        self._on_notification, self._answers_faults = on_notification, answers_faults
        self._ids = count(1)
        self._waiting: dict[RequestId, tuple[asyncio.Future[Json], Sender]] = {}
        self.serving: dict[RequestId, asyncio.Task[None]] = {}

    async def run(self, messages: AsyncIterator[Json | Fault], on_request: OnRequest) -> None:
        """Returns when the other end has gone."""
        try:
            async for message in messages:
                if isinstance(message, Fault):
                    self._fault(message)
                elif fault := fault_in(message):
                    self._fault(fault)
                elif "method" in message and "id" in message:
                    self.serving[message["id"]] = spawn(self._serve(message, on_request))
                else:
                    await self.receive(message)
        finally:
            self.is_open = False
            self._fail(list(self._waiting), Unanswered(f"{self.name} stopped before it answered."))

    async def request(
        self,
        method: str,
        params: Json | None = None,
        headers: dict[str, str] | None = None,
        via: Sender | None = None,
    ) -> Json:
        if not self.is_open:
            raise Unanswered(f"{self.name} has stopped.", was_sent=False)
        own_id, answer, link = next(self._ids), asyncio.Future[Json](), via or self.link
        self._waiting[own_id] = answer, link
        try:
            link.send({"id": own_id, **_message(method, params)}, headers)
            return await answer
        except asyncio.CancelledError:
            if method != "initialize":
                link.send(_message("notifications/cancelled", {"requestId": own_id}))
            raise
        finally:
            del self._waiting[own_id]

    async def notify(
        self, method: str, params: Json | None = None, via: Sender | None = None
    ) -> None:
        link = via or self.link
        link.send(_message(method, params))
        await link.drain()

    def fail_sent_via(self, link: Sender, error: Unanswered) -> None:
        self._fail([key for key, (_, own) in self._waiting.items() if own is link], error)

    async def receive(self, message: Json) -> None:
        """Takes a sound answer or notification."""
        method, params = message.get("method"), object_at(message, "params")
        if method is None:
            self._settle(message.get("id"), message)
        elif method == "notifications/cancelled":
            cancelled = params.get("requestId")
            if isinstance(cancelled, int | str) and (task := self.serving.pop(cancelled, None)):
                task.cancel()
        else:
            try:
                await self._on_notification(method, params)
            except Exception as error:
                log.warning("A notification was dropped. %s", as_protocol_error(error).message)

    async def _serve(self, request: Json, on_request: OnRequest) -> None:
        their_id, params = request["id"], object_at(request, "params")
        try:
            answer = await answer_to(their_id, on_request(their_id, request["method"], params))
        finally:
            self.serving.pop(their_id, None)
        self.link.send(answer)

    def _settle(self, own_id: Any, message: Json) -> None:
        # Some servers echo a number as a string.
        own_id = int(own_id) if type(own_id) is str and _NUMBER.fullmatch(own_id) else own_id
        if type(own_id) is not int or own_id not in self._waiting:
            return
        if (answer := self._waiting[own_id][0]).done():
            return
        if type(message.get("result")) is dict:
            answer.set_result(message["result"])
        elif type(message.get("error")) is dict:
            answer.set_exception(error_from(message["error"]))
        else:
            self._fault(Fault(INVALID_REQUEST, "sent a result that is not an object", own_id))

    def _fault(self, fault: Fault) -> None:
        cause = f"{self.name} {fault.problem}."
        log.warning(cause)
        if self._answers_faults:
            error = {"code": fault.code, "message": cause}
            self.link.send({"jsonrpc": "2.0", "id": fault.id, "error": error})
        elif fault.may_answer:
            # With no id to go by, any request may have lost its answer.
            ids = list(self._waiting) if fault.id is None else [fault.id]
            self._fail(ids, Unanswered(cause, was_sent=fault.was_sent))

    def _fail(self, ids: list[RequestId], error: Unanswered) -> None:
        for key in self._waiting.keys() & ids:
            if not (answer := self._waiting[key][0]).done():
                answer.set_exception(error)


def _message(method: str, params: Json | None) -> Json:
    return {"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})}
