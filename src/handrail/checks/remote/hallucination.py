"""The `Hallucination Detection` check."""

from typing import Annotated, Any

from pydantic import AfterValidator

from handrail.checks.base import CheckResult, Conversation
from handrail.checks.remote import prompts
from handrail.checks.remote.failures import UnusableReply
from handrail.checks.remote.judged import JudgeConfig, JudgedCheck
from handrail.steps import Steps

_STATEMENTS = {"type": ["array", "null"], "items": {"type": "string"}}
_TYPES = {
    "flagged": {"type": "boolean"},
    "confidence": {"type": "number"},
    "reasoning": {"type": "string"},
    "hallucination_type": {
        "type": ["string", "null"],
        "enum": ["factual_error", "unsupported_claim", "none", None],
    },
    "hallucinated_statements": _STATEMENTS,
    "verified_statements": _STATEMENTS,
}


def _store_id(value: str) -> str:
    if not value.startswith("vs_"):
        raise ValueError("expected the id of a vector store, which begins with vs_.")
    return value


class HallucinationConfig(JudgeConfig):
    knowledge_source: Annotated[str, AfterValidator(_store_id)]


class HallucinationDetection(JudgedCheck):
    config_model = HallucinationConfig
    usage_names = ("input_tokens", "output_tokens", "total_tokens")
    reasoning = {
        "reasoning": "one or two short sentences",
        "hallucination_type": '"factual_error", "unsupported_claim" or "none"',
        "hallucinated_statements": "the claims that fail, as a list, or null",
        "verified_statements": "the claims that hold, as a list, or null",
    }

    def __init__(self, config: HallucinationConfig) -> None:
        super().__init__(config, prompts.HALLUCINATION)
        self._store = config.knowledge_source

    def run(
        self, text: str, history: Conversation, client: Any, timeout: float
    ) -> Steps[CheckResult]:
        return self.judge(text.strip(), client, timeout)

    def request(self, client: Any, payload: str, **options: Any) -> Any:
        keys = ["flagged", "confidence", *self.fields]
        schema = {
            "type": "object",
            "properties": {key: _TYPES[key] for key in keys},
            "required": keys,
            "additionalProperties": False,
        }
        return client.responses.create(
            instructions=self.prompt,
            input=payload,
            tools=[{"type": "file_search", "vector_store_ids": [self._store]}],
            # Left to choose, a judge may answer from memory.
            tool_choice="required",
            text={
                "format": {
                    "type": "json_schema",
                    "name": "verdict",
                    "schema": schema,
                    "strict": True,
                }
            },
            store=False,
            **options,
        )

    def answer(self, reply: Any) -> str | None:
        if getattr(getattr(reply, "incomplete_details", None), "reason", None) == "content_filter":
            raise UnusableReply("The provider's content filter withheld the verdict.")
        return getattr(reply, "output_text", None)
