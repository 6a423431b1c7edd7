"""Who is calling, in which mode and under which caps. Every call and every report asks here."""

from typing import NamedTuple

import msgspec

from handrail.calls import agents
from handrail.calls.caps import Budget
from handrail.calls.state import parse
from handrail.engine.kill import Kill
from handrail.policy import Policy
from handrail.policy.operations import Agent, Mode


class Standing(NamedTuple):
    """What applies to one agent's calls. `agent` is None for one that has no settings of its own."""

    agent: Agent | None
    mode: Mode
    budget: Budget

    @classmethod
    def of(cls, policy: Policy, mode: Mode, name: str, key_row: bytes | None) -> "Standing":
        """`key_row` is the store's row for the agent. An unknown or revoked agent is refused."""
        agent = agents.identify(name, policy, parse(key_row, agents.KeyRecord))
        return cls(agent, (agent and agent.mode) or mode, Budget.of(policy.caps, agent))


class Clearance(msgspec.Struct, frozen=True):
    """An agent's standing and the kill switch, as one read found them."""

    standing: Standing
    kill: Kill | None

    def check(self) -> Standing:
        """Refuses while the switch is on."""
        if self.kill:
            raise self.kill.refusal()
        return self.standing
