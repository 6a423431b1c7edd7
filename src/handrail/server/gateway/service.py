"""Everything that follows from one policy. A request keeps the one that it began under."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from handrail.engine.model.spend import Charge, charge_all
from handrail.engine.model.starting import ModelCalls
from handrail.errors import GuardDenied, PolicyError
from handrail.guard.guard import Guard
from handrail.policy import Policy
from handrail.policy.gateway import ModelUpstream
from handrail.server.gateway.batches import Batches
from handrail.server.gateway.callers import Callers, has_keys
from handrail.server.gateway.upstreams import Upstream
from handrail.server.origins import is_loopback
from handrail.steps import Steps


@dataclass(frozen=True)
class Options:
    """What the command line says."""

    load_policy: Callable[[], Policy]
    upstream: ModelUpstream | None
    host: str
    port: int
    workers: int
    drain_s: float
    checks_client: Callable[[Policy], Any]
    """Gives the client for a bundle's remote checks, if it has any."""


class Service:
    """With `earlier`, this takes over its store, log and vaults."""

    def __init__(self, policy: Policy, options: Options, earlier: "Service | None" = None) -> None:
        self.policy = policy
        kept = earlier._handed_on(policy) if earlier else {}
        served, vaults = policy.model_copy(), policy.state.vaults or "stored"
        _override(served, state=policy.state.model_copy(update={"vaults": vaults}))
        guard = Guard(served, guardrail_llm=options.checks_client(policy), **kept)
        self.dispatcher = guard._dispatcher
        self.runtime, self.texts = guard._gate.runtime, guard._gate.texts
        self.needs_keys = guard.store.read(lambda rows: has_keys(rows, policy))
        if not self.needs_keys and (
            not is_loopback(options.host) or (earlier and earlier.needs_keys)
        ):
            raise PolicyError(
                "There are no agent keys, so anyone who reached this gateway could use it.",
                "Make one with `handrail key create NAME`, or start it on 127.0.0.1.",
            )
        if not self.needs_keys:
            # No caller can be one of them, and a list of agents shuts out every other name.
            _override(served, agents=())
        self.callers = Callers(self.dispatcher, self.needs_keys)
        self.calls = ModelCalls(self.dispatcher, guard._scope, guard._bundle, {})
        self.setup = self.calls.gated(lambda tool: True)
        self._charges = Batches(partial(charge_all, self.runtime))
        named = {"default": options.upstream} if options.upstream else policy.gateway.upstreams
        self.upstreams = {name: Upstream(name, own, self.needs_keys) for name, own in named.items()}

    def charge(self, charge: Charge) -> Steps[GuardDenied | None]:
        refusal: GuardDenied | None = yield self._charges.join(charge.run_id, charge)
        return refusal

    def _handed_on(self, policy: Policy) -> dict[str, Any]:
        if _storage(policy) != _storage(self.policy):
            raise PolicyError(
                "The new policy keeps its state or its audit log differently.",
                "Restart the gateway to change that.",
            )
        runtime = self.runtime
        return {"store": runtime.store, "audit": runtime.audit, "vault_store": self.texts._vaults}


def _storage(policy: Policy) -> tuple[Any, ...]:
    return policy.state, policy.audit.path, policy.audit.key_env, policy.audit.max_bytes


def _override(policy: Policy, **keys: Any) -> None:
    """In a copy of ours. As an update, they would count as written, and change other defaults."""
    vars(policy).update(keys)
