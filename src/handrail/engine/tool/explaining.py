"""The policy's decision on a call that is not made."""

from msgspec.structs import replace

from handrail.calls.agents import scope_refusal
from handrail.calls.decision import Decision
from handrail.calls.state import Run
from handrail.engine.tool.approving import with_listing
from handrail.engine.tool.call import Call, Progress
from handrail.engine.tool.pipeline import begin, weigh
from handrail.errors import GuardDenied
from handrail.steps import run


def judge_alone(call: Call, state: Run, by_name: bool = True) -> tuple[Decision, Progress]:
    """The pipeline's own checks, without the store, the judge or flow control.

    Unless it is `by_name`, the tool stands for a capability, which no list of names applies to.
    """
    call = replace(call, services=replace(call.services, flow=None, judge=None))
    runtime, name, progress = call.services.runtime, call.run.id.agent, begin(call)
    is_listed = any(agent.name == name for agent in runtime.policy.agents)
    standing = runtime.standing(name, None) if is_listed else runtime.default_standing
    progress.state, enforcer = state, progress.enforcer
    enforcer.standing, enforcer.is_faked = (
        standing._replace(mode="enforce"),
        call.tool.is_always_faked,
    )
    try:
        enforcer.refuse(
            scope_refusal(call.tool, standing.agent, call.upstream) if by_name else None
        )
        run(weigh(call, progress, call.given))
    except GuardDenied as refusal:
        if progress.decision is None or progress.decision.effect != "deny":
            return Decision("deny", "deny", reasons=(refusal.cause,)), progress
    decision = progress.decision or Decision("deny", "deny")
    return with_listing(decision, call.tool) if by_name else decision, progress
