"""Agents: their keys, and the tools that each may call."""

import secrets
from functools import lru_cache

import msgspec

from handrail.calls.approvers import hash_token
from handrail.calls.state import Rows, dump, load, load_all
from handrail.calls.tool import Tool, passes_lists
from handrail.errors import GuardDenied, GuardError, denied
from handrail.policy import Policy
from handrail.policy.operations import Agent

UNNAMED_AGENT = "agent"
KEYLESS_CALLER = "caller-"
"""Begins the names by which a server without agent keys tells its callers apart."""


class KeyRecord(msgspec.Struct, frozen=True):
    """An agent made with `handrail key create`. It outlives its key, so its name stays refused."""

    settings: str
    revoked: bool = False

    @property
    def agent(self) -> Agent:
        return _agent(self.settings)


_agent = lru_cache(maxsize=1024)(Agent.model_validate_json)


def agent_key(name: str) -> str:
    return f"agent/{name}"


def create_key(rows: Rows, policy: Policy, agent: Agent) -> str:
    """Returns the key, which cannot be shown again."""
    earlier = load(rows, agent_key(agent.name), KeyRecord)
    if (earlier and not earlier.revoked) or any(own.name == agent.name for own in policy.agents):
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"Agent '{agent.name}' exists.",
            "Revoke it, or choose another name.",
        )
    key = f"hrk_{secrets.token_hex(20)}"
    settings = agent.model_copy(update={"key_hash": hash_token(key)}).model_dump_json()
    rows.put(agent_key(agent.name), dump(KeyRecord(settings)))
    return key


def revoke_key(rows: Rows, name: str) -> None:
    record = load(rows, agent_key(name), KeyRecord)
    if record is None:
        raise GuardError(
            "INVALID_ARGUMENTS", f"No key was made for '{name}'.", "Check `handrail key list`."
        )
    rows.put(agent_key(name), dump(KeyRecord(record.settings, revoked=True)))


def key_records(rows: Rows) -> list[KeyRecord]:
    return load_all(rows, "agent/", KeyRecord)


def has_keys(rows: Rows, policy: Policy) -> bool:
    """Revoked keys count, so that revoking the last one does not open a server to all."""
    return any(agent.key_hash for agent in policy.agents) or bool(key_records(rows))


def authenticate(rows: Rows, policy: Policy, key: str) -> str:
    """The name of the agent that holds this key."""
    wanted = hash_token(key)
    for agent in (*policy.agents, *(r.agent for r in key_records(rows) if not r.revoked)):
        if secrets.compare_digest(agent.key_hash or "", wanted):
            return agent.name
    raise denied("The agent key is unknown or revoked.", "Ask the operator for a new one.")


def identify(name: str, policy: Policy, record: KeyRecord | None) -> Agent | None:
    """The settings of the agent with this name; None if it has none and needs none."""
    for agent in policy.agents:
        if agent.name == name:
            return agent
    if record and not record.revoked:
        return record.agent
    if record or (policy.agents and name != UNNAMED_AGENT and not name.startswith(KEYLESS_CALLER)):
        raise denied(f"The agent '{name}' is unknown or revoked.", "Ask the operator to add it.")
    return None


def scope_refusal(tool: Tool, agent: Agent | None, upstream: str | None) -> GuardDenied | None:
    fix = "Use another tool, or tell the user that this one is not available."
    if agent and upstream and agent.upstreams is not None and upstream not in agent.upstreams:
        return denied(f"Agent '{agent.name}' may not use the upstream '{upstream}'.", fix)
    if agent and not _passes(tool.name, agent.allow, agent.deny):
        return denied(f"Agent '{agent.name}' may not call '{tool.name}'.", fix)
    if not tool.is_listed:
        return denied(f"The policy's allow and deny lists rule out '{tool.name}'.", fix)
    return None


_passes = lru_cache(maxsize=4096)(passes_lists)
