"""The first step: may this agent, in this run, call this tool at all?"""

import time

from handrail.calls import agents
from handrail.calls.caps import RateWindow, rate_key
from handrail.calls.state import Run, parse
from handrail.engine.kill import KILL_KEY
from handrail.engine.tool.call import Call, Enforcer
from handrail.errors import STOP, denied
from handrail.steps import Steps


def check_standing(call: Call, enforcer: Enforcer) -> Steps[Run]:
    """Tells `enforcer` the agent's standing, and returns the run's state."""
    runtime, run_id = call.services.runtime, call.run.id
    limits = runtime.policy.limits
    keys = (
        KILL_KEY,
        agents.agent_key(run_id.agent),
        call.run.key,
        rate_key(limits.rate_limit_scope, run_id),
    )
    kill, agent, stored_run, rate = yield from runtime.read(lambda rows: rows.get(*keys))
    yield from runtime.unlock()
    if killed := runtime.kill.state(kill):
        raise killed.refusal()
    standing = enforcer.standing = runtime.standing(run_id.agent, agent)
    enforcer.is_faked = call.tool.is_always_faked or (
        standing.mode == "dry-run" and call.is_mutation
    )
    enforcer.refuse(agents.scope_refusal(call.tool, standing.agent, call.upstream))
    if not (call.registered or call.execute or call.runs_elsewhere):
        raise denied(
            f"There is no tool called '{call.tool.name}'.",
            "Call one of the tools on offer.",
            "UNKNOWN_TOOL",
        )
    state = parse(stored_run, Run) or Run()
    check_live(call, state)
    if runtime.is_strict:
        enforcer.refuse(RateWindow(rate, time.time()).refusal(limits.max_calls_per_minute))
    return state


def check_live(call: Call, state: Run) -> None:
    if state.cancelled or call.is_abandoned:
        raise denied("The run was cancelled.", "Stop here.", "CANCELLED")
    if state.halted:
        raise denied(f"This session is halted, because {state.halted}.", STOP)
