"""Starts the model calls of one wrapped client, each in the session that is current at the time."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from handrail.engine.model.call import ModelCall, Setup
from handrail.engine.scope import Scope
from handrail.engine.tool.dispatch import Dispatcher
from handrail.policy.base import NamePatterns
from handrail.policy.bundle import CheckSettings
from handrail.policy.problems import describe, policy_error
from handrail.wire.codec import Codec
from handrail.wire.exchange import ToolFacts
from handrail.wire.routes import Route, route_for

if TYPE_CHECKING:
    from handrail.checks.bundle import Bundle

SENDING: ContextVar[object] = ContextVar("handrail_sending", default=None)
"""A guard's `Texts`, while a framework sends a request that this guard has already read."""


class ModelCalls:
    def __init__(
        self,
        dispatcher: Dispatcher,
        scope: Callable[[], Scope],
        bundle: "Bundle | None",
        overrides: Mapping[str, Any],
    ) -> None:
        runtime, registry = dispatcher.gate.runtime, dispatcher.registry
        if bundle:
            bundle.require_client(*bundle.stages)
        tools = ToolFacts(
            restores=lambda name: dispatcher.describe(name).restores,
            trusts_host=lambda host: runtime.assessor.rules.allows_host(host),
            is_gated=registry.__contains__,
        )
        settings = _overridden(runtime.policy.checks, overrides)
        self._setup = Setup(
            dispatcher.gate.texts,
            tools,
            bundle,
            settings,
            dispatcher.gate.flow,
            dispatcher.describe,
        )
        self._scope = scope
        self._passthrough = NamePatterns(runtime.policy.passthrough.routes)

    def route(self, method: str, path: str) -> Route | None:
        return route_for(method, path, self._passthrough)

    def begin(self, method: str, path: str) -> ModelCall | None:
        """None for a route that passes unread."""
        route = self.route(method, path)
        if route is None or (route.codec.generates and SENDING.get() is self._setup.texts):
            return None
        return ModelCall(self._setup, self._scope(), route)

    def begin_in(self, scope: Scope, codec: Codec, is_gated: Callable[[str], bool]) -> ModelCall:
        """A call with no route. `is_gated` knows the tools that an adapter will gate."""
        return ModelCall(self.gated(is_gated), scope, Route(codec))

    def gated(self, is_gated: Callable[[str], bool]) -> Setup:
        return self._setup._replace(tools=self._setup.tools._replace(is_gated=is_gated))


def _overridden(settings: CheckSettings, overrides: Mapping[str, Any]) -> CheckSettings:
    if not overrides:
        return settings
    merged = settings.model_dump() | dict(overrides)
    if isinstance(overrides.get("stream"), Mapping):
        merged["stream"] = settings.stream.model_dump() | dict(overrides["stream"])
    try:
        return CheckSettings.model_validate(merged)
    except ValidationError as error:
        raise policy_error(
            "An option of wrap", describe(error, CheckSettings, lambda path: None)
        ) from None
