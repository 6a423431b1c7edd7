"""What the model-judged checks share: their options, the call and the reading of a verdict."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import msgspec
from pydantic import Field

from handrail.checks.base import CheckResult, RemoteCheck
from handrail.checks.remote.failures import UnusableReply, failed
from handrail.checks.remote.prompts import system_prompt
from handrail.hosts import host_of
from handrail.policy.base import Positive, Section, Text
from handrail.steps import Blocking, Steps, settle

_FENCED = re.compile(r"```[A-Za-z]*(.*)```", re.S)
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


class JudgeConfig(Section):
    model: Text
    confidence_threshold: Annotated[float, Field(ge=0, le=1)] = 0.7
    max_turns: Positive = 10
    include_reasoning: bool = False
    system_prompt_details: str | None = None


class _Verdict(msgspec.Struct):
    flagged: bool
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)]


class JudgedCheck(RemoteCheck):
    """Asks through chat completions, unless a subclass replaces `request` and `answer`."""

    config_model: ClassVar[type[Section]] = JudgeConfig

    reasoning: ClassVar[Mapping[str, str]] = {"reason": "one short sentence"}
    """The further keys of a reasoned verdict, and what the judge is told of each."""
    always_reasons: ClassVar[bool] = False
    usage_names: ClassVar[tuple[str, ...]] = _COUNTS

    def __init__(self, config: JudgeConfig, policy: str) -> None:
        self.config = config
        self.fields = self.reasoning if config.include_reasoning or self.always_reasons else {}
        self.prompt = system_prompt(policy, self.fields)

    def request(self, client: Any, payload: str, **options: Any) -> Any:
        # No temperature is set: reasoning models refuse one.
        return client.chat.completions.create(
            messages=[
                {"role": "system", "content": self.prompt},
                {"role": "user", "content": payload},
            ],
            response_format={"type": "json_object"},
            **options,
        )

    def answer(self, reply: Any) -> str | None:
        choices = getattr(reply, "choices", None)
        if not choices:
            return None
        if getattr(choices[0], "finish_reason", None) == "content_filter":
            raise UnusableReply("The provider's content filter withheld the verdict.")
        content: str | None = choices[0].message.content
        return content

    def blank_info(self) -> dict[str, Any]:
        """Every key of a verdict, so that readers of `info` need no special case for failures."""
        return {
            "flagged": False,
            "confidence": 0.0,
            "threshold": self.config.confidence_threshold,
            **dict.fromkeys(self.fields),
            "token_usage": _no_usage("No reply was received."),
        }

    def judge(self, payload: str, client: Any, timeout: float) -> Steps[CheckResult]:
        info = self.blank_info()
        try:
            options = {"model": self.config.model, "timeout": timeout, **_identity(client)}
            call = Blocking(lambda: self.request(client, payload, **options))
            reply = yield from settle((yield call))
            # A reply is billed even when it turns out to be useless.
            info["token_usage"] = self._usage(reply)
            verdict, given = _parse(self.answer(reply))
        except Exception as error:
            return failed(error, payload, info)
        info |= msgspec.structs.asdict(verdict) | {name: given.get(name) for name in self.fields}
        is_sure = verdict.confidence >= self.config.confidence_threshold
        return CheckResult(verdict.flagged and is_sure, info=info)

    def _usage(self, reply: Any) -> dict[str, Any]:
        counts = [getattr(getattr(reply, "usage", None), name, None) for name in self.usage_names]
        if all(count is None for count in counts):
            return _no_usage("The provider reported no usage.")
        return dict(zip(_COUNTS, counts, strict=True))


def _no_usage(reason: str) -> dict[str, Any]:
    return {**dict.fromkeys(_COUNTS), "unavailable_reason": reason}


def _identity(client: Any) -> dict[str, str]:
    """Tells OpenAI that the text is being screened. Other providers refuse the parameter."""
    host = host_of(str(getattr(client, "base_url", "")))
    return {"safety_identifier": "handrail"} if host == "api.openai.com" else {}


def _parse(answer: str | None) -> tuple[_Verdict, dict[str, Any]]:
    answer = (answer or "").strip()
    if not answer:
        raise UnusableReply("The judge's reply is empty.")
    # Only a reply that is all verdict counts: JSON inside prose may be quoted from the input.
    fenced = _FENCED.fullmatch(answer)
    try:
        given = msgspec.json.decode(fenced[1] if fenced else answer)
        return msgspec.convert(given, _Verdict), given
    except ValueError:
        raise UnusableReply(
            "The judge's reply is not JSON with `flagged` and a `confidence` from 0 to 1. "
            "Use a model that has a JSON mode."
        ) from None
