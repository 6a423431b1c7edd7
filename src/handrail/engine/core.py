"""A guard's engine: it opens conversations, and holds what they all share."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING, Any, get_args
from weakref import WeakValueDictionary

from handrail.calls import agents
from handrail.engine.conversation import Conversation
from handrail.engine.local_run import Kind, LocalRun, entered
from handrail.engine.reservations import Charge, charge_all
from handrail.engine.services import Services
from handrail.engine.tool.registry import make_wrapper, register
from handrail.engine.tool.running import Admitted
from handrail.errors import GuardDenied, PolicyError
from handrail.policy.base import NamePatterns
from handrail.policy.bundle import BundleStageName, CheckSettings
from handrail.policy.problems import validated
from handrail.steps import Steps

if TYPE_CHECKING:
    from handrail.checks.base import CheckResult
    from handrail.engine.model.call import ModelCall
    from handrail.engine.model.options import ModelOptions
    from handrail.wire.routes import Route

SENDING: ContextVar["Engine | None"] = ContextVar("handrail_sending", default=None)
"""Set while a framework sends a request that this engine has already read."""


class Engine:
    """For hosts: Handrail's adapters, servers and commands. It may change between releases."""

    def __init__(self, services: Services, agent: str) -> None:
        runtime = services.runtime
        self.policy, self.mode, self.context = runtime.policy, runtime.mode, runtime.context
        self.store, self.audit, self.operator = runtime.store, runtime.audit, services.operator
        self.read, self.write, self.key = runtime.read, runtime.write, runtime.unlock
        """For a host's own rows, and the key that keeps them private."""
        self.clearance_of = runtime.clearance_of
        self.describe, self.tools = services.describe, services.registry
        self._services, self._agent = services, agent
        self._open_runs: WeakValueDictionary[str, LocalRun] = WeakValueDictionary()
        self._shared: dict[str, Conversation] = {}
        self._lock = Lock()
        self.default = self.shared(agent)
        """Where calls outside any session go."""

    def conversation(
        self,
        agent: str | None = None,
        run_id: str | None = None,
        kind: Kind = "session",
        series: str | None = None,
    ) -> Conversation:
        """The same agent and `run_id` resume the same run, in any process.

        Runs that name the same `series` never give out the same placeholder. That is for a host whose
        client may keep its history from one run to the next.
        """
        run = LocalRun(agent or self._agent, run_id, kind, series)
        if run.is_session:
            self._services.vaults.adopt(run)
            # Sessions of one run share a vault and a queue of mutations, while any is alive.
            with self._lock:
                run = self._open_runs.setdefault(run.key, run)
        return Conversation(self._services, run)

    def shared(self, agent: str) -> Conversation:
        """Where one agent's calls outside any session go."""
        known = self._shared.get(agent)
        return known or self._shared.setdefault(agent, self.conversation(agent, None, "shared"))

    def entered(self) -> Conversation | None:
        """The conversation that this code runs in, by `with` or as one of its tools."""
        run = entered(self._services)
        return Conversation(self._services, run) if run else None

    def current(self) -> Conversation:
        return self.entered() or self.default

    def beside(self, own: Conversation, agent: str | None, run_id: str | None) -> Conversation:
        """`own`, unless a call names another run or another agent."""
        if run_id is not None:
            return self.conversation(agent or own.id.agent, run_id)
        return own if agent is None or agent == own.id.agent else self.shared(str(agent))

    def authenticate(self, key: str) -> Steps[str]:
        """The name of the agent that holds this key."""
        return self.read(lambda rows: agents.authenticate(rows, self.policy, key))

    def add_tool(
        self, function: Callable[..., Any], /, name: str = "", **options: Any
    ) -> Callable[..., Any]:
        """Returns the wrapper to give to agents in place of `function`."""
        name = name or function.__name__
        if name in self.tools:
            raise ValueError(f"A tool called '{name}' is already registered. Pass another name=.")
        registered = self.tools[name] = register(function, name, self.policy, **options)

        def call(arguments: dict[str, Any], instance: tuple[Any, ...]) -> Any:
            if admitted := Admitted.take(registered, arguments, instance):
                return admitted.run()
            return self.current().call(name, arguments, instance).finish().unwrap()

        async def acall(arguments: dict[str, Any], instance: tuple[Any, ...]) -> Any:
            if admitted := Admitted.take(registered, arguments, instance):
                return await admitted.arun()
            return (await self.current().call(name, arguments, instance).afinish()).unwrap()

        return make_wrapper(registered, call, acall)

    def route(self, method: str, path: str) -> "Route | None":
        """None for a route that passes unread. One that cannot be read is refused."""
        return self._find_route(method, path)

    def check_settings(self, overrides: Mapping[str, Any]) -> CheckSettings:
        """The policy's `checks` block with these keys changed. Raises if the bundle lacks a client."""
        if bundle := self._services.bundle:
            bundle.require_client(*bundle.stages)
        settings = self.policy.checks
        if not overrides:
            return settings
        merged = settings.model_dump() | dict(overrides)
        if isinstance(overrides.get("stream"), Mapping):
            merged["stream"] = settings.stream.model_dump() | dict(overrides["stream"])
        return validated(CheckSettings, merged, "An option of wrap")

    def client_call(
        self, options: "ModelOptions", method: str, path: str
    ) -> "Steps[ModelCall | None]":
        """A wrapped client's call, in the current conversation. None if it is to pass unread."""
        route = self.route(method, path)
        if route is None:
            yield from self.current().check_clearance()
        elif not (route.codec.generates and SENDING.get() is self):
            return self.current().model_call(route, options)
        return None

    def charge(self, charges: Sequence[Charge]) -> Steps[list[GuardDenied | None]]:
        """Apply model calls' charges, all of one run, in one transaction."""
        return self.write(lambda rows: charge_all(rows, charges))

    def check(self, stage: BundleStageName, text: str, history: Any) -> "Steps[list[CheckResult]]":
        """Run one stage of the policy's bundle."""
        from handrail.checks.conversation import to_guardrail_conversation
        from handrail.checks.stage import Reading

        if stage not in get_args(BundleStageName):
            raise PolicyError(
                f"A bundle has no stage {stage!r}.", "Use pre_flight, input or output."
            )
        if (bundle := self._services.bundle) is None:
            return []
        bundle.require_client(stage)
        reading = Reading(text, to_guardrail_conversation(history or ()))
        return (yield from bundle.results(stage, reading, self.policy.checks))

    @cached_property
    def _find_route(self) -> "Callable[[str, str], Route | None]":
        from handrail.wire.routes import route_for

        return partial(route_for, passthrough=NamePatterns(self.policy.passthrough.routes))
