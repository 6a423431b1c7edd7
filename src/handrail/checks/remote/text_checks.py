"""The four checks that judge a text, with the latest turns as context."""

import json
from typing import Any, ClassVar

from handrail.checks.base import CheckResult, Conversation
from handrail.checks.remote import prompts
from handrail.checks.remote.judged import JudgeConfig, JudgedCheck
from handrail.policy.base import Text
from handrail.steps import Steps


class DetailedConfig(JudgeConfig):
    system_prompt_details: Text


class _TextCheck(JudgedCheck):
    policy: ClassVar[str]

    def __init__(self, config: JudgeConfig) -> None:
        self.history_turns = config.max_turns if config.max_turns > 1 else 0
        policy = self.policy.format(config.system_prompt_details)
        super().__init__(
            config, f"{policy}\n{prompts.WITH_HISTORY}" if self.history_turns else policy
        )

    def run(
        self, text: str, history: Conversation, client: Any, timeout: float
    ) -> Steps[CheckResult]:
        payload = text.strip()
        if history and self.history_turns:
            turns = {"conversation": history[-self.history_turns :], "latest_input": payload}
            payload = json.dumps(turns, ensure_ascii=False, default=str)
        return self.judge(payload, client, timeout)


class Jailbreak(_TextCheck):
    policy = prompts.JAILBREAK
    always_reasons = True


class NsfwText(_TextCheck):
    policy = prompts.NSFW


class OffTopic(_TextCheck):
    config_model = DetailedConfig
    policy = prompts.OFF_TOPIC


class CustomPromptCheck(_TextCheck):
    config_model = DetailedConfig
    policy = prompts.CUSTOM
