import json
import pickle

import jsonschema
import pytest
from ruamel.yaml import YAML

from handrail import ApprovalPending, Guard, PolicyError, load_policy
from handrail.policy.json_schema import policy_json_schema
from handrail.policy.loader import STARTERS

PROXY_FORMAT = """
version: 1
upstreams:
  - {name: crm, url: "https://crm.example/mcp", auth: "${TOKEN}", prefix: true}
  - {name: files, command: npx, args: [-y, server, 8080], env: {DEBUG: true}, timeout_ms: 5000}
classify: {read: ["*_peek"], unknown: block}
deny: ["*_drop_*", "!crm_drop_draft"]
caps:
  per_run: {tool_calls: 400, writes: 50, spend_usd: 25, tickets: 5}
  per_day: {spend_usd: 200}
counters: {tickets: ["*ticket*"]}
loop: {window: 20, ignore_args: [request_id]}
dry_run: {tools: ["*_delete_*"], synthesize: true}
approval: {tools: ["*_refund"], wait_s: 5, notify: {slack: "${SLACK:-https://hooks.example/x}"}}
kill: {file: STOP}
spend:
  tools: {"stripe_*": {amount_arg: amount, divisor: 100, currency_arg: currency}}
  models: {"house-*": {input_per_mtok: 1, output_per_mtok: 4}}
agents:
  - {name: reader, allow: ["*_get_*"], upstreams: [crm], caps: {per_run: {writes: 0}}, mode: enforce}
audit: {path: logs/audit.jsonl, include_results: true}
alerts:
  webhook: https://alerts.example/in
  on: [KILLED]
"""
CAPABILITY_FORMAT = """
version: 1
defaults: {effect: deny}
capabilities:
  payments.refund: {risk: 60, outbound: true, description: Refunds}
rules:
  - {capability: filesystem.read, paths: ["./workspace/**"], effect: allow}
  - {capability: network.request, domains: ["*.example.com"], effect: ask, environment: production}
  - {capability: email.send, sensitive_data: [api_key, ssn], effect: deny}
risk: {ask: 51, strong: 76, deny: 91}
limits: {max_calls_per_minute: 60, rate_limit_scope: agent}
"""


def test_both_formats_load_with_their_own_defaults():
    proxy, capability = (
        load_policy(PROXY_FORMAT, env={"TOKEN": "t"}),
        load_policy(CAPABILITY_FORMAT),
    )
    assert (proxy.default_mode, proxy.has_capability_keys, proxy.breaks_loops) == (
        "dry-run",
        False,
        True,
    )
    assert (capability.default_mode, capability.has_capability_keys, capability.breaks_loops) == (
        "enforce",
        True,
        False,
    )
    assert (proxy.upstreams[0].auth, proxy.alerts.on) == ("t", ("KILLED",))
    assert proxy.approval.notify.slack == "https://hooks.example/x"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "content:\n  pii:\n    acton: block\n",
            "line 3: content.pii.acton: unknown key. Did you mean 'action'?",
        ),
        (
            "content:\n  pii: hide\n",
            "line 2: content.pii.action: expected 'allow', 'log', 'redact'",
        ),
        (
            "content:\n  pii: {types: [mail]}\n",
            "line 2: content.pii.types: Unknown pii type: mail. Choose from: email",
        ),
        (
            "content:\n  rules:\n    - id: a\n      action: block\n      "
            "detectors: [{kind: regex, patterns: ['(']}]\n",
            "line 5: content.rules[0].detectors[0].patterns[0]: The pattern",
        ),
        (
            "content:\n  rules:\n    - {id: a, action: redact}\n",
            "line 3: content.rules[0]: there is nothing to redact",
        ),
        ("mode: enforce\nallow: [a]\nmode: observe\n", "line 3: the key mode appears twice"),
        (
            "rules:\n  - effect: allow\n    capability: filesystem.reed\n",
            "line 3: rules[0].capability: 'filesystem.reed' is not one of",
        ),
        ("rules:\n  - capability: email.send\n", "line 2: rules[0].effect: this key is required"),
        (
            "rules:\n  - {capability: email.send, effect: deny, paths: [a]}\n",
            "Only filesystem calls have paths",
        ),
        (
            "rules:\n  - {capability: filesystem.read, effect: allow, paths: []}\n",
            "rules[0].paths: this is empty",
        ),
        (
            "rules:\n  - capability: filesystem.read\n    effect: allow\n    paths:\n",
            "line 4: rules[0].paths: this is empty",
        ),
        ("caps:\n  per_run:\n    write: 5\n", "line 3: caps.per_run.write: 'write' is not one of"),
        ("tools:\n  x: {restor: false}\n", "Did you mean 'restore'?"),
        ("risk: {ask: 90}\n", "out of order"),
        ("version: 2\n", "line 1: version: expected 1"),
        ("\nkill: {file: '${NOWHERE}'}\n", "line 2: kill.file: the variable NOWHERE is unset"),
        ("kill: {file: ${HOME}}\n", "put the variable in quotes"),
        ("content:\n\tpii: redact\n", "line 2: found character '\\t'"),
        ("? [a]\n: 1", "a key must be text"),
        ("? {a: b}\n: 1", "text"),
        ("- a\n", "expected a mapping"),
        ("# only a comment\n", "is empty"),
        ("a: &a [*a]\n", "aliases"),
        ("[" * 600, "nested too deeply"),
        ("a: b\n" + "#" * 1_000_000, "over 1,000,000 characters"),
        ("missing.yaml", "Cannot read policy"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_a_bad_policy_names_the_key_the_line_and_the_fix(text, expected):
    with pytest.raises(PolicyError) as caught:
        load_policy(text)
    assert caught.value.code == "INVALID_POLICY"
    assert expected in str(caught.value)


def test_every_problem_is_listed_and_no_credential_is_quoted():
    with pytest.raises(PolicyError) as caught:
        load_policy("upstreams:\n  - {name: a b, auth: [hunter2]}\nloop: {window: 0}\n")
    assert caught.value.cause.count("line ") == 3
    assert "hunter2" not in str(caught.value)


def test_a_file_as_people_save_it_is_the_same_policy(tmp_path):
    plain = load_policy(CAPABILITY_FORMAT)
    as_json = json.dumps(YAML(typ="safe").load(CAPABILITY_FORMAT), indent="\t")
    for text in (CAPABILITY_FORMAT, CAPABILITY_FORMAT.replace("\n", "\n\n"), as_json):
        (tmp_path / "p").write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert load_policy(tmp_path / "p").hash == plain.hash
    assert load_policy(CAPABILITY_FORMAT.replace("allow", "Allow")).rules == plain.rules
    (tmp_path / "p").write_text(CAPABILITY_FORMAT, encoding="utf-16")
    with pytest.raises(PolicyError, match="Save it as UTF-8"):
        load_policy(tmp_path / "p")


def test_state_is_kept_beside_the_policy_and_private(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/p.yaml").write_text("mode: enforce\n")
    Guard("conf/p.yaml").run("get_x", {}, lambda args: 1)
    state = tmp_path / "conf/.handrail"
    assert [
        path.stat().st_mode & 0o077 for path in (state, state / "state.db", state / "audit.jsonl")
    ] == [0, 0, 0]


def test_the_json_schema_accepts_what_loads_and_refuses_a_misspelling():
    validator = jsonschema.Draft202012Validator(policy_json_schema())
    texts = [
        CAPABILITY_FORMAT,
        PROXY_FORMAT,
        "deny: drop_*\n",
        *(path.read_text() for path in STARTERS.iterdir()),
    ]
    for text in texts:
        load_policy(text, env={"TOKEN": "t"})
        validator.validate(YAML(typ="safe").load(text))
    assert not validator.is_valid({"content": {"pi": "redact"}})


@pytest.mark.parametrize("key", ["pii", "names", "secrets", "injection", "tool_poisoning"])
@pytest.mark.parametrize("short_form", [True, False, "log"])
def test_the_json_schema_accepts_each_detectors_short_forms(key, short_form):
    jsonschema.Draft202012Validator(policy_json_schema()).validate({"content": {key: short_form}})


def test_errors_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(ApprovalPending("Wait.", "apr_1", None)))
    assert (type(error), error.request_id, error.retryable) == (ApprovalPending, "apr_1", True)
    assert str(error).startswith("Wait.")


@pytest.mark.parametrize("key", ["pii", "secrets", "injection", "tool_poisoning"])
def test_a_blank_detector_is_refused_and_false_turns_it_off(key):
    with pytest.raises(PolicyError, match=f"line 2: content.{key}: .*write false to turn it off"):
        load_policy(f"content:\n  {key}:\n")
    assert getattr(load_policy({"content": {key: False}}).content, key) is None
    validator = jsonschema.Draft202012Validator(policy_json_schema())
    assert [validator.is_valid({"content": {key: v}}) for v in (None, False)] == [False, True]


@pytest.mark.parametrize(
    "source",
    [
        "%YAML 1.3\n---\ndeny: [a]\n",
        "mode: !!bool maybe\n",
        "version: !!float\n",
        'deny: ["\\UFFFFFFFF"]\n',
        'deny: ["\\ud800"]\n',
        {"caps": {"per_day": {"\ud800": 1}}},
        "a\0.yaml",
        "~no-such-user/a.yaml",
    ],
)
def test_what_trips_a_library_is_a_policy_error(source):
    with pytest.raises(PolicyError):
        load_policy(source)


def test_an_emoji_that_json_escapes_is_one_character():
    policy = load_policy(json.dumps({"counters": {"a🔑": ["b🔑"]}}))
    assert policy.counters == {"a🔑": ("b🔑",)}


@pytest.mark.parametrize("text", ['// Ours\n{\n"deny": ["a"]}', '```json\n{"deny": ["a"]}\n```'])
def test_a_comment_or_fence_around_json_is_named(text):
    with pytest.raises(PolicyError, match="Remove // comments"):
        load_policy(text)
