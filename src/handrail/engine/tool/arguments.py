"""The steps that read a call's arguments: placeholders, types, roles and content rules."""

from typing import Any

from handrail.audit.entries import masked
from handrail.calls.action import Action
from handrail.calls.arguments import encoded, json_arguments
from handrail.calls.restoring import restorer
from handrail.calls.roles import invalid, targets_of
from handrail.content.structured import Strings, edit_strings
from handrail.content.vault import ONE_WAY, PLACEHOLDER, Vault, kind_of
from handrail.content.verdict import Verdict
from handrail.detect import PiiDetector
from handrail.engine.screening import Screened, Treatment
from handrail.engine.tool.call import Call, Enforcer
from handrail.engine.tool.running import Arguments
from handrail.errors import denied
from handrail.steps import Steps

_ARGUMENT_BYTES = 8 << 20
# Redactions hold even for a call that goes on to be approved, or is only observed.
_AS_ARGUMENTS = Treatment(withholds=False)


def restored(call: Call, given: Any, vault: Vault) -> dict[str, Any]:
    values = json_arguments(given)
    if vault.values and call.tool.restores:
        trusted = call.services.runtime.assessor.rules.allows_host
        restore = restorer(call.tool, values, vault, trusted)
        values = edit_strings(values, lambda text, _: restore(text))
    return values


def validated(call: Call, values: dict[str, Any]) -> Arguments:
    runtime, tool, registered, run_id = (
        call.services.runtime,
        call.tool,
        call.registered,
        call.run.id,
    )
    limits = runtime.policy.limits if runtime.is_strict else None
    data = encoded(values, limits.max_argument_bytes if limits else _ARGUMENT_BYTES)
    keywords = registered.signature.validate(data) if registered else {}
    whole = registered.signature.defaults | values if registered else values
    targets = targets_of(tool.roles, whole, limits.max_recipients_per_action if limits else None)
    action = Action(
        tool.name,
        tool.capability,
        tool.roles.renamed(whole),
        runtime.context,
        run_id.agent,
        run_id.run,
    )
    return Arguments(values, keywords, action, targets)


def refuse_placeholders(call: Call, arguments: Arguments, vault: Vault) -> None:
    """Or an agent would write `[REDACTED_...]` over the value that it stands for."""
    tool, hosts = call.tool, arguments.targets.hosts
    if not (call.is_mutation or hosts or (vault.values and tool.restores)):
        return

    def stands_for_a_value(token: str) -> bool:
        if token in vault.originals:
            return False
        if token in vault.values:
            return call.is_mutation or tool.restores
        # A read may look for a placeholder, and a file may mention [EMAIL_1]. Nobody means to send it.
        if call.is_mutation and (token[1:].startswith(ONE_WAY) or vault.has_issued(token)):
            return True
        goes_out = tool.is_outbound or bool(hosts)
        return goes_out and tool.restores and kind_of(token).lower() in PiiDetector.types

    for name, value in arguments.values.items():
        for match in PLACEHOLDER.finditer(value if type(value) is str else str(value)):
            if stands_for_a_value(match[0]):
                raise invalid(
                    masked(name, 64),
                    f"holds {match[0]}, which stands for a hidden value that cannot be put back here",
                    "Leave that part untouched or out, or ask the user to do this step.",
                )


def with_passages(call: Call, values: dict[str, Any]) -> Steps[Arguments | None]:
    """The arguments for a write that takes cut passages back to their file. None for other calls."""
    put_back = yield from call.services.passages.for_write(
        call.run.id.agent, call.tool, values, call.upstream, call.can_edit, call.lookalikes
    )
    if put_back is None:
        return None
    return validated(call, edit_strings(values, lambda text, _: put_back(text)))


def screen_arguments(call: Call, values: dict[str, Any], vault: Vault) -> Steps[Screened]:
    screener = call.services.screener
    ctx = screener.runtime.content_context(call.run, "tool_args", call.tool.name)
    return screener.screen(call.run, ctx, values, vault, _AS_ARGUMENTS)


def content_doubts(verdict: Verdict, values: dict[str, Any], enforcer: Enforcer) -> list[str]:
    """Refuses what a content rule blocks, and returns the reasons for what one wants approved."""
    if not ((error := verdict.error()) and verdict.refusal):
        return []
    rule, segments = verdict.refusal.rule, Strings(values).segments
    where = segments[verdict.refusal.segment].label if rule.detectors and segments else ""
    named = f" in argument '{masked(where, 64)}'" if where else ""
    reason = f"{error.cause} Rule '{rule.name}' matched {', '.join(verdict.categories)}{named}."
    if error.code == "CHECK_FAILED":
        enforcer.refuse(denied(error.cause, error.fix, error.code, retryable=True))
    elif verdict.action == "block":
        enforcer.refuse(denied(reason, "Call again without that content."))
    else:
        return [reason]
    return []
