"""Everything that follows from one policy. A request keeps the one that it began under."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from handrail.calls.agents import has_keys
from handrail.content.vault import InMemoryVaultStore
from handrail.engine.model.call import Charge
from handrail.errors import GuardDenied, PolicyError
from handrail.guard.guard import Guard
from handrail.policy import Policy
from handrail.policy.gateway import ModelUpstream
from handrail.server.gateway.batches import Batches
from handrail.server.gateway.callers import Callers
from handrail.server.gateway.upstreams import Upstream
from handrail.server.origins import is_loopback
from handrail.steps import Blocking, Steps, run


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
        vaults = InMemoryVaultStore() if policy.state.vaults == "memory" else None
        kept = earlier.handed_on(policy) if earlier else {"vault_store": vaults}
        guard = Guard(policy, guardrail_llm=options.checks_client(policy), **kept)
        self.engine = engine = guard.engine
        self._kept = kept | {"store": guard.store, "audit": guard.audit}
        self.needs_keys = guard.store.read(lambda rows: has_keys(rows, policy))
        if not self.needs_keys and (
            not is_loopback(options.host) or (earlier and earlier.needs_keys)
        ):
            raise PolicyError(
                "There are no agent keys, so anyone who reached this gateway could use it.",
                "Make one with `handrail key create NAME`, or start it on 127.0.0.1.",
            )
        self.callers = Callers(engine, self.needs_keys)
        self.checks = engine.check_settings({})
        self._charges = Batches(engine.charge)
        named = {"default": options.upstream} if options.upstream else policy.gateway.upstreams
        self.upstreams = {name: Upstream(name, own, self.needs_keys) for name, own in named.items()}

    def charge(self, charge: Charge) -> Steps[GuardDenied | None]:
        """With the other charges of its run that come at the same moment."""
        refusal: GuardDenied | None = yield Blocking(
            lambda: run(self.engine.charge([charge]))[0],
            twin=partial(self._charges.join, charge.reservation.run, charge),
            is_vital=True,
        )
        return refusal

    def handed_on(self, policy: Policy) -> dict[str, Any]:
        """The store, log and vaults, as options for a guard under the new policy."""
        if _storage(policy) != _storage(self.policy):
            raise PolicyError(
                "The new policy keeps its state or its audit log differently.",
                "Restart the gateway to change that.",
            )
        return self._kept


def _storage(policy: Policy) -> tuple[Any, ...]:
    return policy.state, policy.audit.path, policy.audit.key_env, policy.audit.max_bytes
