"""The commands for writing and trying a policy."""

import sys
from pathlib import Path

import click

from handrail.audit.rendering import printable
from handrail.calls.dead_rules import dead_rules
from handrail.cli.common import (
    cwd_option,
    env_option,
    json_option,
    parse_assignments,
    policy_option,
    print_json,
    show,
)
from handrail.content.rules import policy_rules
from handrail.errors import PolicyError
from handrail.guard.guard import Guard
from handrail.policy import Policy, load_policy
from handrail.policy.json_schema import policy_json_schema
from handrail.policy.loader import STARTERS, starter_text
from handrail.tooling.policy_examples import try_examples


@click.command("check-policy")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--policy", "option", metavar="FILE", type=click.Path(path_type=Path), help="The same as FILE."
)
@click.option(
    "--examples",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Calls and texts, with the verdicts to expect.",
)
@click.option("--strict", is_flag=True, help="Also fail if a rule can never match.")
@json_option
def check_policy(
    file: Path | None, option: Path | None, examples: Path | None, strict: bool, as_json: bool
) -> None:
    """Check a policy, by default handrail.yaml, and say what it turns on.

    Exits with 1 if it is invalid, or an example gets another verdict than expected.
    """
    try:
        policy = load_policy(file or option or Path("handrail.yaml"))
    except PolicyError as error:
        if as_json:
            print_json({"valid": False, "error": error.to_dict()})
        else:
            click.echo("\n".join(map(printable, str(error).split("\n"))), err=True)
        sys.exit(1)
    facts = {
        "valid": True,
        "mode": policy.default_mode,
        "content_rules": [
            f"{rule.id}: {rule.action}" for rule in policy_rules(policy.content) if rule.enabled
        ],
        "call_rules": len(policy.rules),
        "unmatched_calls": policy.defaults.effect if policy.has_capability_keys else "allow",
        "flow_control": policy.flow.action if policy.flow else "off",
        "loop_breaker": policy.breaks_loops,
        "caps": policy.caps.model_dump(),
        "hash": policy.hash,
    }
    dead = [{"rule": number, "why": why} for number, why in dead_rules(policy)]
    tried = list(try_examples(policy, examples)) if examples else []
    failed = [example for example in tried if example.got != example.expected]
    rows: list[tuple[str, object]] = [
        (name.replace("_", " ").capitalize(), value) for name, value in facts.items()
    ]
    rows += [(f"Rule {own['rule']} never matches", own["why"]) for own in dead]
    if tried:
        rows.append(("Examples", f"{len(tried) - len(failed)} of {len(tried)} as expected"))
    for e in failed:
        rows.append(
            (f"Example {e.number}", f"{e.name}: expected {e.expected}, got {e.got}. {e.why}")
        )
    show(as_json, facts | {"dead_rules": dead, "examples": tried}, ("", ""), rows, "")
    if failed or (strict and dead):
        sys.exit(1)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[POLICY] CAPABILITY")
@click.option("--arg", "arguments", multiple=True, metavar="NAME=VALUE")
@cwd_option
@env_option
@json_option
@policy_option
def explain(
    words: tuple[str, ...],
    arguments: tuple[str, ...],
    cwd: str,
    env: str,
    as_json: bool,
    policy: Policy,
) -> None:
    """Show what the policy decides for a capability or a tool's name, running nothing.

    Exits with 0 for allow, 1 for deny and 3 for ask.
    """
    if len(words) > 2:
        raise click.UsageError(
            "Give a policy and one capability. Pass arguments with --arg name=value."
        )
    policy = load_policy(Path(words[0])) if len(words) == 2 else policy
    guard = Guard(policy, store="memory", context={"working_directory": cwd, "environment": env})
    decision = guard.explain(words[-1], parse_assignments(arguments))
    rules = ((index + 1, policy.rules[index]) for index in decision.matched_rules)
    rows = [
        ("Decision", decision.effect),
        ("Rules alone", decision.policy_result),
        ("Risk", f"{decision.risk_score}{' (needs strong approval)' * decision.strong_approval}"),
        *(
            (f"Rule {n}", rule.model_dump(mode="json", exclude_unset=True, by_alias=True))
            for n, rule in rules
        ),
        *(("Reason", reason) for reason in decision.reasons),
    ]
    show(as_json, decision, ("", ""), rows, "")
    sys.exit({"allow": 0, "deny": 1, "ask": 3}[decision.effect])


@click.command()
@click.argument("name", type=click.Choice(sorted(path.stem for path in STARTERS.glob("*.yaml"))))
def starter(name: str) -> None:
    """Print a policy to start from: `handrail starter coding > handrail.yaml`."""
    click.echo(starter_text(name), nl=False)


@click.command()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    print_json(policy_json_schema())
