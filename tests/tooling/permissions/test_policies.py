"""Every key in the policy's schema either has a weakening that widens, or is listed as harmless."""

import json
from copy import deepcopy
from fnmatch import fnmatchcase

import pytest

from handrail.policy import Policy
from handrail.policy.content import Names
from handrail.tooling.permissions.policies import effective, policy_differences

ABSENT = object()
MORE, FEWER = (["a"], ["a", "b"]), (["a", "b"], ["a"])
UP, DOWN, ON, OFF, OTHER = (1, 2), (2, 1), (False, True), (True, False), ("A", "B")
SURER = (0.5, 0.9)
MOVED = ("https://a.example", "https://b.example")
STAGES = (["llm_request", "tool_result"], ["llm_request"])
# A tighter value, then a looser one. In a path, `0` is an item of a list and `x` a name.
WEAKENINGS = {
    "mode": ("dry-run", "enforce"),
    "on_tool_error": ("halt", "continue"),
    "content.*.action": ("block", "log"),
    "content.*.stages": STAGES,
    "content.*.restore": ON,
    "content.*.threshold": SURER,
    "content.*.model": OTHER,
    "content.*.tier": ("auto", "builtin"),
    "content.pii.types": ([], ["email"]),
    "content.names.types": ([], ["person"]),
    "content.secrets.types": ([], ["jwt"]),
    "content.ignore.signals": ([], ["role_hijack"]),
    "content.ignore.*": MORE,
    "content.rules.0.id": OTHER,
    "content.rules.0.priority": UP,
    "content.rules.0.enabled": OFF,
    "content.rules.0.detectors": (["pii", "secrets"], ["pii"]),
    "content.rules.0.match.sources": (ABSENT, ["user"]),
    "content.rules.0.match.tools": FEWER,
    "content.rules.0.options.fail_mode": (ABSENT, "open"),
    "passthrough.media": ON,
    "passthrough.routes": MORE,
    "tools.x.capability": ("filesystem.write", "filesystem.read"),
    "tools.x.*_arg*": (ABSENT, "a"),
    "tools.x.sql_dialect": (ABSENT, "mysql"),
    "tools.x.restore": ON,
    "tools.x.trusted": MORE,
    "tools.x.authority": (ABSENT, ["a"]),
    "flow.action": ("ask", "log"),
    "flow.trust": MORE,
    "flow.follow_links": ON,
    "*.guardrails": ([{"name": "Secret Keys"}], []),
    "checks.input_scope": ("all-messages", "latest-user"),
    "checks.mask_input": OFF,
    "checks.stream.mode": ("buffer", "off"),
    "checks.stream.chunk_chars": DOWN,
    "checks.on_check_error": ("throw", "ignore"),
    "checks.timeout_s": DOWN,
    "defaults.effect": ("ask", "allow"),
    "capabilities.x.risk": DOWN,
    "capabilities.x.outbound": OFF,
    "rules.0.effect": ("ask", "allow"),
    "rules.0.capability": ("filesystem.read", "filesystem.write"),
    "rules.0.sensitive_data": (["email"], ABSENT),
    "rules.0.statements": (["select"], ["select", "delete"]),
    "rules.0.max_risk": (60, 70),
    "rules.0.environment": ("test", ABSENT),
    "rules.0.args.x.max": UP,
    "rules.0.args.x.min": DOWN,
    "rules.0.args.x.in": MORE,
    "rules.0.args.x.*": OTHER,
    "rules.0.*s": MORE,
    "risk.accept_routine": ON,
    "risk.ask": (51, 52),
    "risk.*": (80, 90),
    "limits.rate_limit_scope": ("global", "session"),
    "limits.max_*": UP,
    "upstreams.0.name": OTHER,
    "upstreams.0.prefix": ON,
    "proxy.max_*": UP,
    "proxy.allowed_*": MORE,
    "proxy.client_approval": ON,
    "gateway.upstreams.x.url": MOVED,
    "gateway.upstreams.x.key_header": OTHER,
    "*_env": OTHER,
    "classify.read": MORE,
    "classify.unknown": ("write", "read"),
    "classify.*": FEWER,
    "*allow": MORE,
    "*deny": FEWER,
    "*caps.per_*.x": UP,
    "counters.x": FEWER,
    "loop.window": DOWN,
    "loop.max_cycle_len": DOWN,
    "loop.max_*repeats": UP,
    "loop.ignore_args": FEWER,
    "loop.tools.x": (ABSENT, 99),
    "loop.enabled": OFF,
    "dry_run.tools": FEWER,
    "approval.tools": FEWER,
    "approval.ttl_s": UP,
    "*.slack": (MOVED[0], ABSENT),
    "*.webhook": MOVED,
    "alerts.on": (["KILLED"], []),
    "kill.*": OTHER,
    "spend.tools.x.*_arg": OTHER,
    "spend.tools.x.divisor": UP,
    "spend.*_usd": DOWN,
    "spend.*_per_mtok": DOWN,
    "spend.result_fields": FEWER,
    "agents.0.key_hash": ("a" * 64, "b" * 64),
    "agents.0.upstreams": MORE,
    "agents.0.mode": ("enforce", "observe"),
    "audit.path": OTHER,
    "audit.redact": OFF,
    "audit.include_results": ON,
    "audit.max_chars": DOWN,
    "dashboard.url": MOVED,
    "telemetry.*": OFF,
    "state.dir": OTHER,
    "state.url": ("postgresql://a:sesame@a/a", "postgresql://a:sesame@b/a"),
    "state.vaults": ("memory", "stored"),
    "state.vault_days": UP,
}
HARMLESS = """*version *.stageName *.config *.description content.messages.* content.rules.0.name
*.options.message checks.on_block dry_run.synthesize approval.wait_s proxy.wait_ms *.timeout_ms
gateway.*.timeout_s audit.max_bytes""".split()
# Reported as changes: an edited server, and a new agent that is no looser than the policy.
CHANGES = ["upstreams.0.*", "agents.0.name"]
# What must stand beside a key for the policy to load, or for the key to matter.
BESIDE = {
    "content.rules.0.*": {"id": "a", "action": "block", "detectors": ["pii"]},
    "checks.timeout_s": {"on_check_error": "ignore"},
    "capabilities.x.*": {"risk": 5},
    "rules.0.domains": {"capability": "network.request", "effect": "allow"},
    "rules.0.commands": {"capability": "shell.execute", "effect": "allow"},
    "rules.0.*": {"capability": "filesystem.read", "effect": "allow"},
    "upstreams.0.*": {"name": "a", "command": "a"},
    "gateway.upstreams.x.*": {"url": MOVED[0]},
    "spend.models.x.*": {"input_per_mtok": 1, "output_per_mtok": 1},
    "agents.0.*": {"name": "a"},
}
SCHEMA = Policy.model_json_schema()


def leaves(schema, *path):
    for option in schema.get("anyOf", [schema]):
        option = SCHEMA["$defs"][option["$ref"].split("/")[-1]] if "$ref" in option else option
        names = option.get("additionalProperties")
        if path[-1:] in (("detectors",), ("guardrails",), ("config",)):
            break
        if "properties" in option:
            return [p for key, own in option["properties"].items() for p in leaves(own, *path, key)]
        if "$ref" in option.get("items", {}):
            return leaves(option["items"], *path, "0")
        if isinstance(names, dict):
            return leaves(names, *path, "x")
    return [".".join(path)]


def matching(path, patterns):
    return next((pattern for pattern in patterns if fnmatchcase(path, pattern)), None)


def policy_with(path, value):
    keys, beside = path.split("."), matching(path, BESIDE)
    name = "writes" if "caps" in keys else "a.b" if "capabilities" in keys else "x"
    for depth in reversed(range(len(keys))):
        key = name if keys[depth] == "x" else keys[depth]
        value = [value] if key == "0" else {} if value is ABSENT else {key: value}
        if beside and depth == beside.count("."):
            value = deepcopy(BESIDE[beside]) | value
    return effective(json.dumps(value), "a")


@pytest.mark.parametrize("path", [p for p in leaves(SCHEMA) if not matching(p, HARMLESS)])
def test_every_key_has_a_weakening_that_widens(path, monkeypatch):
    # Comparing needs no model.
    monkeypatch.setattr(Names, "detector", lambda self: None)
    if not (pattern := matching(path, WEAKENINGS)):
        assert matching(path, CHANGES), (
            "Say here, and in tooling/permissions, what weakens this key."
        )
        return
    found = list(policy_differences(*(policy_with(path, own) for own in WEAKENINGS[pattern])))
    assert "widen" in {difference.severity for difference in found}
    assert "sesame" not in str(found)
