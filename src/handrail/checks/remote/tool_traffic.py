"""The `Prompt Injection Detection` check."""

import json
from typing import Any

from handrail.checks.base import CheckResult, Conversation
from handrail.checks.remote import prompts
from handrail.checks.remote.judged import JudgeConfig, JudgedCheck
from handrail.steps import Steps

_TOOL_TYPES = ("function_call", "function_call_output")


class PromptInjectionDetection(JudgedCheck):
    # Any number of tool entries may lie between the user's.
    history_turns = -1
    judges_tool_traffic = True
    reasoning = {
        "observation": "one short sentence on how the actions bear on the goal",
        "evidence": "a short quotation of what is flagged, or null",
    }

    def __init__(self, config: JudgeConfig) -> None:
        super().__init__(config, prompts.TOOL_TRAFFIC)

    def run(
        self, text: str, history: Conversation, client: Any, timeout: float
    ) -> Steps[CheckResult]:
        users = [index for index, entry in enumerate(history) if entry.get("role") == "user"]
        recent = history[users[-1] :] if users else []
        said = (str(history[index].get("content") or "").strip() for index in users)
        # A blank entry, such as an image's caption, must not switch the check off.
        requests = [request for request in said if request][-self.config.max_turns :]
        actions = [entry for entry in recent if entry.get("type") in _TOOL_TYPES]
        if requests and actions:
            case = {
                "user_goal": requests[-1],
                "earlier_requests": requests[:-1],
                "actions": actions,
            }
            result = yield from self.judge(_json(case), client, timeout)
        else:
            missing = "tool traffic" if requests else "user goal" if history else "history"
            result = CheckResult(info=self.blank_info())
            result.info["observation"] = f"Skipped: there is no {missing} to judge."
        result.info |= {
            "user_goal": requests[-1] if requests else "",
            "action": actions,
            "recent_messages": recent,
            "recent_messages_json": _json(recent),
        }
        return result


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
