"""Two policies, compared as they act: with defaults filled in, and inert keys left out."""

from collections import ChainMap
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from handrail.calls.agents import UNNAMED_AGENT
from handrail.policy.base import NamePatterns
from handrail.policy.bundle import BUNDLE_STAGES
from handrail.policy.capabilities import ToolFacts
from handrail.policy.content import ContentRule
from handrail.policy.loader import load_unexpanded
from handrail.policy.yaml_text import parse
from handrail.tooling.permissions import compare as by
from handrail.tooling.permissions.compare import Difference, Judge
from handrail.tooling.permissions.rules import rule_differences
from handrail.tooling.permissions.settings import SERVER_KEYS
from handrail.tooling.setup.servers import unused

_WILD = {*"*?!"}
_MODE = by.rising("dry-run", "enforce", "observe")
_ACTION = by.rising("block", "approve", "redact", "log", "allow")
_RESTORE = by.rising(False, (True, None))
_DETECTOR: dict[str, Judge] = {
    "action": _ACTION,
    "threshold": by.ceiling,
    "stages": by.restricts,
    "types": by.or_everything(by.restricts),
    "enabled": by.off_loosens,
    "detectors": by.or_everything(by.restricts),
    "match.*": by.or_everything(by.restricts),
    "model": by.unproven,
    "tier": by.rising("fetched", ("auto", None), "builtin"),
    "priority": by.ceiling,
    "restore": _RESTORE,
    "options.restore": _RESTORE,
    "options.fail_mode": by.rising(("closed", None), "open"),
}
_AGENT: dict[str, Judge] = {
    "allow": by.or_everything(by.granted_names),
    "deny": by.restricted_names,
    "upstreams": by.or_everything(by.granted_names, (None,)),
    "caps.*.*": by.ceiling,
    "mode": _MODE,
    "key_hash": by.hidden(by.safeguard),
}
_PRICE: dict[str, Judge] = {
    "divisor": by.ceiling,
    "fixed_usd": by.floor,
    "*put_per_mtok": by.loosens(lambda a, b: None in (a, b) or b < a, "Cheaper.", "Dearer."),
    "*": by.unproven,
}


def _price(path: str, before: Any, after: Any) -> Iterator[Difference]:
    """One that comes or goes stands in for a published or inferred price, which may be any."""
    is_edit = isinstance(before, dict) and isinstance(after, dict)
    return (by.entries(_PRICE, "widen", "price") if is_edit else by.unproven)(path, before, after)


_CHECK = by.entries({"*threshold": by.ceiling, "*": by.unproven}, "narrow", "check")
_TABLE: dict[str, Judge] = _AGENT | {
    "upstreams.*": by.entries(SERVER_KEYS | {"prefix": by.unproven}, "widen", "upstream"),
    "agents.*": by.entries(_AGENT, "change", "agent"),
    "classify.read": by.granted_names,
    "classify.write": by.restricted_names,
    "classify.spend": by.restricted_names,
    "classify.unknown": by.rising("block", "write", "read"),
    "counters.*": by.restricted_names,
    "dry_run.tools": by.restricted_names,
    "approval.tools": by.restricted_names,
    "loop.enabled": by.off_loosens,
    "loop.window": by.floor,
    "loop.max_cycle_len": by.floor,
    "loop.max_*repeats": by.ceiling,
    "loop.tools.*": by.ceiling,
    "loop.ignore_args": by.restricted_names,
    "approval.ttl_s": by.ceiling,
    "spend.tools.*": _price,
    "spend.models.*": _price,
    "spend.result_fields": by.restricts,
    "spend.default_usd": by.floor,
    "defaults.effect": by.rising("deny", "ask", "allow"),
    "capabilities.*": by.entries(
        {"risk": by.floor, "outbound": by.off_loosens}, "change", "capability"
    ),
    "risk.accept_routine": by.on_loosens,
    "risk.*": by.ceiling,
    "limits.rate_limit_scope": by.rising("global", "agent", "session"),
    "limits.*": by.ceiling,
    "on_tool_error": by.rising("halt", "continue"),
    "flow": by.entries(
        {
            "action": by.rising("deny", "ask", "log"),
            "trust": by.grants,
            "follow_links": by.on_loosens,
        },
        "narrow",
        "flow control",
    ),
    "tools.*.trusted": by.loosens(
        lambda a, b: a is not True and (b is True or not set(b or ()) <= set(a or ())),
        "Trusts more of its results.",
        "Trusts less of its results.",
    ),
    "tools.*.authority": by.or_everything(by.restricts, (None,)),
    "tools.*.restore": _RESTORE,
    # These replace what is inferred, and so decide which rules a call meets.
    "tools.*.*": by.unproven,
    "content.rules.*": by.entries(_DETECTOR, "narrow", "rule"),
    "content.exceptions.*": by.entries({"*": by.unproven}, "widen", "allow rule"),
    "content.ignore.*": by.grants,
    **{
        f"content.{name}": by.entries(_DETECTOR, "narrow", "detector")
        for name in ("pii", "names", "secrets", "injection", "tool_poisoning")
    },
    **{f"{stage}.*": _CHECK for stage in BUNDLE_STAGES},
    "checks.input_scope": by.rising("all-messages", "latest-user"),
    "checks.mask_input": by.off_loosens,
    "checks.stream.mode": by.rising("buffer", "chunk", "off"),
    "checks.on_check_error": by.rising("throw", "ignore"),
    "checks.stream.chunk_chars": by.floor,
    "passthrough.media": by.on_loosens,
    "passthrough.routes": by.grants,
    "gateway.upstreams.*": by.entries(
        {"timeout_s": by.changed, "*": by.unproven}, "widen", "upstream"
    ),
    "proxy.max_*": by.ceiling,
    "proxy.allowed_*": by.grants,
    "proxy.client_approval": by.on_loosens,
    "proxy.operator_token_env": by.unproven,
    "dashboard.url": by.loosens(lambda _, b: b is not None, "A new address.", "Removed."),
    # Elsewhere, a halt no longer holds, the counters are at zero and the log starts afresh.
    "kill.*": by.unproven,
    "state.dir": by.unproven,
    "state.url": by.hidden(by.unproven),
    "audit.path": by.unproven,
    "state.vaults": by.rising("memory", None, "stored"),
    "state.vault_key_env": by.unproven,
    "state.vault_days": by.ceiling,
    "audit.key_env": by.safeguard,
    "audit.redact": by.off_loosens,
    "audit.include_results": by.on_loosens,
    "audit.max_chars": by.floor,
    "telemetry.*": by.off_loosens,
    "alerts.on": by.restricts,
    "alerts.*": by.hidden(by.safeguard),
    "approval.notify.*": by.hidden(by.safeguard),
}
# For an agent it is a list, and here a mapping by name.
del _TABLE["upstreams"]


def policy_differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    """Each side is from `effective`."""
    default = after["defaults"]["effect"]
    table = _TABLE | {"rules": lambda _, old, new: rule_differences(old, new, default)}
    if after["checks"]["on_check_error"] == "ignore":
        table["checks.timeout_s"] = by.floor
    yield from _agents_come_and_gone(before, after)
    _fill_in_agents(before, after)
    yield from _resolve_patterns(before, after)
    yield from by.compare(table, before, after)


def _agents_come_and_gone(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    old, new = before["agents"], after["agents"]
    for name in (name for name in new if name not in old):
        own = {"mode": new[name]["mode"] or after["mode"], "caps": new[name]["caps"]}
        shared = {"mode": after["mode"], "caps": after["caps"]}
        for found in by.compare(_AGENT, shared, own):
            if found.severity == "widen" and found.after is not None:
                yield found._replace(path=f"agents.{name}.{found.path}")
    if _admits_more(old, new):
        yield Difference("widen", "agents", "Admits callers that it does not list.", [*old], [*new])
    elif _admits_more(new, old):
        yield Difference("narrow", "agents", "Admits fewer callers.", [*old], [*new])


def _admits_more(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """A name or a key is asked for only while some agent has one. The default name always passes."""
    had_keys, has_keys = (any(agent["key_hash"] for agent in side.values()) for side in (old, new))
    return bool(old and not new) or had_keys > has_keys or UNNAMED_AGENT in old.keys() - new.keys()


def _fill_in_agents(before: dict[str, Any], after: dict[str, Any]) -> None:
    """An agent's caps and mode override the policy's, so they are compared with what it had."""
    for side, other in ((before, after), (after, before)):
        for name, agent in side["agents"].items():
            twin = other["agents"].get(name, agent)
            agent["mode"] = agent["mode"] or (twin["mode"] and side["mode"])
            for scope, caps in twin["caps"].items():
                shared = {key: cap for key, cap in side["caps"][scope].items() if key in caps}
                agent["caps"][scope] = shared | agent["caps"][scope]


def _resolve_patterns(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    """The first pattern to match a name wins, so each side is given what holds for every entry."""
    for path in ("tools", "loop.tools", "spend.tools", "spend.models"):
        old, new = (reduce(getitem, path.split("."), side) for side in (before, after))
        orders = [
            [p for p in side if p in old and p in new and _WILD & {*p}] for side in (old, new)
        ]
        if orders[0] != orders[1]:
            yield Difference("widen", path, "Reordered, and the first match wins.", *orders)
        names = [*(old | new)]
        for side, table in ((before, old), (after, new)):
            entries = [(NamePatterns([pattern]), value) for pattern, value in table.items()]
            for name in names:
                found = [value for pattern, value in entries if name in pattern]
                if path == "tools":
                    table[name] = dict(ChainMap(*found, ToolFacts().model_dump()))
                else:
                    usual = side["loop"]["max_repeats"] if path == "loop.tools" else None
                    table[name] = next(iter(found), usual)


def effective(text: str, name: str) -> dict[str, Any]:
    """This machine's variables are not read: they must neither sway the result nor appear in it."""
    policy = load_unexpanded(text, name)
    data = policy.model_dump(mode="json", by_alias=True, exclude={"content": {"rules"}})
    data["mode"], data["loop"]["enabled"] = policy.default_mode, policy.breaks_loops
    data["rules"] = [
        rule.model_dump(mode="json", by_alias=True, exclude_defaults=True) for rule in policy.rules
    ]
    data["tools"] = {
        pattern: facts.model_dump(mode="json", exclude_unset=True)
        for pattern, facts in policy.tools.items()
    }
    data["state"]["url"] = policy.state.url and policy.state.url.get_secret_value()
    if not policy.has_capability_keys:
        data["defaults"], data["limits"] = {"effect": "allow"}, {}
    for key in ("upstreams", "agents"):
        data[key] = {item.pop("name"): item for item in data[key]}
    for stage in BUNDLE_STAGES:
        checks: dict[str, Any] = {}
        for check in getattr(getattr(policy, stage), "guardrails", ()):
            # A check that the application registered has no defaults to fill in.
            model = getattr(check.check, "config_model", None)
            config = model.model_validate(check.config).model_dump(mode="json") if model else None
            checks[unused(check.name, checks, " ")] = config or check.config
        data[stage] = checks
    written = parse(text, name)[0].get("content", {}).get("rules", ())
    data["content"] |= {"rules": {}, "exceptions": {}}
    for rule, own in zip(policy.content.rules, written, strict=True):
        group = "exceptions" if rule.action == "allow" else "rules"
        data["content"][group][rule.id] = _content_rule(rule, own)
    return data


def _content_rule(rule: ContentRule, written: dict[str, Any]) -> dict[str, Any]:
    # Once loaded, its detectors are objects.
    detectors = written.get("detectors", [])
    listed = [detectors] if isinstance(detectors, str) else detectors
    specs = [{"kind": item} if isinstance(item, str) else item for item in listed]
    single = [
        spec | {key: item} if key else spec
        for spec in specs
        for key in [next((k for k in ("words", "patterns") if isinstance(spec.get(k), list)), "")]
        for item in spec.get(key, [None])
    ]
    return rule.model_dump(mode="json", exclude={"detectors", "when", "id"}) | {"detectors": single}
