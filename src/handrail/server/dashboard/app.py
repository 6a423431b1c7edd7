"""The routes. Each API call but the login needs a person, and only a POST changes anything."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.staticfiles import StaticFiles

from handrail.audit.passages import for_a_person
from handrail.calls.approvers import Approver
from handrail.calls.state import Rows
from handrail.engine.operator import Operator
from handrail.errors import GuardError
from handrail.server.dashboard import budgets, history, inbox, logins
from handrail.server.dashboard.background import Watcher
from handrail.steps import run

T = TypeVar("T")

_LARGEST_BODY = 4 << 20
_STATIC = Path(__file__).with_name("static")


class _Secret(msgspec.Struct):
    secret: str


class _Stop(msgspec.Struct):
    reason: str = ""


class _Asked(NamedTuple):
    request: Request
    data: bytes
    person: Approver

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    @property
    def search(self) -> history.Search:
        given = {name: value for name, value in self.request.query_params.items() if value}
        return msgspec.convert(given, history.Search, strict=False)

    def body(self, kind: type[T]) -> T:
        return msgspec.json.decode(self.data or b"{}", type=kind)


class Api:
    def __init__(
        self, operator: Operator, watcher: Watcher, port: int, secure_cookies: bool
    ) -> None:
        self._operator, self._watcher, self._secure_cookies = operator, watcher, secure_cookies
        # Dashboards on one host share the browser's cookies.
        self._cookie = f"handrail_{port}"
        self.logins = logins.Logins()

    def app(self) -> Starlette:
        operator, index = self._operator, self._watcher.index
        views: dict[str, Callable[[_Asked], Any]] = {
            "me": lambda asked: {"name": asked.person.name, "can_strong": asked.person.can_strong},
            "status": self._status,
            "approvals": self._approvals,
            "approvals/{id}": self._approval,
            "grants": lambda _: run(operator.look(inbox.grants)),
            "passages": lambda _: run(operator.passages(inbox.passages)),
            "passages/{id}": lambda asked: for_a_person(
                run(operator.passages(lambda kept: kept.get(asked.id)))
            ),
            "events": lambda asked: history.events(index, asked.search),
            "runs": lambda asked: history.runs(index, asked.search),
            "run": self._run,
            "names": lambda _: history.names(index),
            "diff": lambda asked: history.diff(index, asked.search),
            "report": self._report,
        }
        acts: dict[str, Callable[[_Asked], Any]] = {
            "approvals/{id}/decision": lambda asked: inbox.details(
                inbox.decide(operator, asked.id, asked.person.name, asked.body(inbox.Decision))
            ),
            "grants/{id}/revoke": lambda asked: run(
                operator.revoke_grant(asked.id, asked.person.name)
            ),
            "passages/{id}/release": lambda asked: for_a_person(
                run(operator.release_passage(asked.id, asked.person.name))
            ),
            "kill": lambda asked: run(operator.halt(asked.body(_Stop).reason, asked.person.name)),
            "resume": lambda asked: run(operator.resume(asked.person.name)),
            "verify": lambda _: self._watcher.verify_again(),
            "logout": self._log_out,
        }
        routes: list[BaseRoute] = [self._route("POST", "login", self._log_in)]
        for method, handlers in (("GET", views), ("POST", acts)):
            routes += [self._route(method, path, self._private(h)) for path, h in handlers.items()]
        files = StaticFiles(directory=_STATIC, html=True)
        routes += [Route(f"/{name}", files, methods=["GET"]) for name in _static_names()]
        return Starlette(routes=routes, max_body_size=_LARGEST_BODY)

    def _route(self, method: str, path: str, handle: Callable[[Request, bytes], Response]) -> Route:
        async def endpoint(request: Request) -> Response:
            data = await request.body()
            try:
                with self._watcher.serving():
                    return await run_in_threadpool(handle, request, data)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                return _json(
                    {"cause": f"The request is malformed: {error}.", "fix": "Correct it."}, 400
                )
            except logins.NotLoggedIn as error:
                return _json(error.to_dict(), 401)
            except GuardError as error:
                return _json(error.to_dict(), 503 if error.code == "INTERNAL" else 400)

        return Route(f"/api/{path}", endpoint, methods=[method])

    def _private(self, handle: Callable[[_Asked], Any]) -> Callable[[Request, bytes], Response]:
        return lambda request, data: _json(
            handle(_Asked(request, data, self._person(request))) or {}
        )

    def _person(self, request: Request) -> Approver:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        # A proxy in front may add a bearer token of its own to a browser's requests.
        if scheme.lower() == "bearer" and self._cookie not in request.cookies:
            return self._read(lambda rows: logins.holder_of(rows, token))
        return self._read(lambda rows: logins.person_of(rows, self._login(request)))

    def _login(self, request: Request) -> logins.Login:
        cookie = request.cookies.get(self._cookie, "")
        return logins.Login(cookie, request.headers.get("x-handrail-csrf", ""))

    def _log_in(self, request: Request, data: bytes) -> Response:
        secret = msgspec.json.decode(data, type=_Secret).secret.strip()
        person = self._read(lambda rows: self.logins.person_with(rows, secret))
        login = run(self._operator.write(lambda rows: logins.log_in(rows, person)))
        response = _json({"csrf": login.csrf})
        is_secure = self._secure_cookies or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(
            self._cookie,
            login.cookie,
            logins.LOGIN_S,
            secure=is_secure,
            httponly=True,
            samesite="strict",
        )
        return response

    def _log_out(self, asked: _Asked) -> None:
        run(self._operator.write(lambda rows: rows.delete(self._login(asked.request).key)))

    def _read(self, work: Callable[[Rows], T]) -> T:
        return run(self._operator.read(work))

    def _status(self, _: _Asked) -> dict[str, Any]:
        status = run(self._operator.status())
        own = {"mode": status.mode, "kill": status.killed, "pending": status.pending_approvals}
        return own | self._watcher.status()

    def _approvals(self, asked: _Asked) -> dict[str, Any]:
        is_decided = asked.request.query_params.get("status") == "decided"
        return run(self._operator.look(lambda queue: inbox.listing(queue, is_decided)))

    def _approval(self, asked: _Asked) -> dict[str, Any]:
        return inbox.details(run(self._operator.look(lambda queue: queue.get(asked.id))))

    def _run(self, asked: _Asked) -> dict[str, Any]:
        found = history.run(self._watcher.index, asked.search)
        if found is None:
            return {"run": None}
        budget = budgets.run_budget(self._operator, found)
        return {"run": msgspec.structs.asdict(found) | budget}

    def _report(self, asked: _Asked) -> dict[str, Any]:
        counters = self._read(lambda rows: budgets.daily_counters(rows, self._operator.policy))
        return history.usage(self._watcher.index, asked.search.days) | counters


def _static_names() -> list[str]:
    return ["", *(path.name for path in _STATIC.iterdir())]


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
