"""One worker's routes."""

import asyncio
import time

import aiohttp
from aiohttp import web

from handrail.engine.operator import Operator
from handrail.errors import GuardError
from handrail.server.gateway import metrics, verdicts
from handrail.server.gateway.callers import refuse_web_pages
from handrail.server.gateway.openapi import description
from handrail.server.gateway.refusals import as_guard_error, error_response, json_response
from handrail.server.gateway.relay import Relay
from handrail.server.gateway.service import Service
from handrail.server.gateway.upstreams import choose
from handrail.steps import Steps, arun

_READY_WITHIN_S = 2
_NO_STORE = "the state store cannot be reached"
_APPROVALS = "/v1/approvals/"
_VERDICTS = {"/v1/scan": verdicts.scan, "/v1/decide": verdicts.decide}


class App:
    """Answers requests under the current policy."""

    def __init__(self, service: Service, client: aiohttp.ClientSession) -> None:
        self.service = service
        """Replaced in one step by a reload."""
        self._client = client
        self.busy: set[asyncio.Task[None] | None] = set()
        """The tasks of the requests under way."""
        self.is_draining = False
        self._probe: asyncio.Task[str | None] | None = None

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        """The response to any request. A failure becomes an error reply."""
        if not self.service.needs_keys:
            try:
                refuse_web_pages(request)
            except GuardError as refusal:
                return _refused(request, refusal)
        if request.method in ("GET", "HEAD") and (page := await self._page(request.path)):
            return page
        started, labels, task = time.perf_counter(), ["other", ""], asyncio.current_task()
        self.busy.add(task)
        try:
            response = await self._answer(request, labels)
        except (Exception, asyncio.CancelledError) as error:
            response = _refused(request, as_guard_error(error))
        finally:
            self.busy.discard(task)
        if self.is_draining:
            response.force_close()
        metrics.requests(*labels, response.status).observe(time.perf_counter() - started)
        return response

    async def _answer(self, request: web.BaseRequest, labels: list[str]) -> web.StreamResponse:
        """Fills in `labels`, the route and the upstream, as it learns them."""
        service, path = self.service, request.path
        caller = await service.callers.identify(request)
        if request.method == "POST" and path in _VERDICTS:
            labels[0] = path.removeprefix("/v1/")
            return json_response(await _VERDICTS[path](caller, request))
        if request.method == "GET" and path.startswith(_APPROVALS):
            labels[0] = "approvals"
            return json_response(await verdicts.approval(service, caller, path[len(_APPROVALS) :]))
        if request.headers.get("upgrade", "").lower() == "websocket":
            raise GuardError(
                "UNSUPPORTED_ROUTE", "Handrail cannot read WebSocket traffic.", "Use the HTTP API."
            )
        upstream, rest = choose(service.upstreams, path)
        labels[:] = "model", upstream.name
        return await Relay(self._client, request, caller, upstream, rest).answer(service)

    async def _page(self, path: str) -> web.Response | None:
        """These need no key."""
        match path:
            case "/healthz":
                return json_response({"status": "ok"})
            case "/readyz":
                return await self._readiness()
            case "/metrics":
                return metrics.exposition()
            case "/openapi.json":
                return json_response(description())
        return None

    async def _readiness(self) -> web.Response:
        service = self.service
        if self.is_draining:
            return json_response({"status": "stopping"}, 503)
        # In a task, since a wait for the store or the log outlasts any time limit put on it.
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(arun(_trouble(service.engine.operator)))
        done, _ = await asyncio.wait([probe := self._probe], timeout=_READY_WITHIN_S)
        if trouble := probe.result() if done else _NO_STORE:
            return json_response({"status": trouble}, 503)
        return json_response({"status": "ready", "policy_hash": service.policy.hash})


def _trouble(operator: Operator) -> Steps[str | None]:
    """What would keep a call from going through."""
    trouble = _NO_STORE
    try:
        yield from operator.killed()
        trouble = "the audit log cannot be written"
        yield from operator.check_log()
    except GuardError:
        return trouble
    return None


def _refused(request: web.BaseRequest, refusal: GuardError) -> web.Response:
    metrics.REFUSALS.labels(refusal.code).inc()
    return error_response(request, refusal)
