"""Puts values back into the tool calls of a model's reply."""

from collections.abc import Callable, Mapping
from typing import Any

from handrail.calls.restoring import restorer
from handrail.content.masking import mask
from handrail.content.vault import Vault
from handrail.engine.services import Services
from handrail.errors import GuardDenied


def reply_restorer(
    services: Services,
    refuses_later: Callable[[str], bool] | None,
    name: str,
    arguments: Mapping[str, Any],
    vault: Vault,
) -> Callable[[str], str]:
    """If a value cannot be quoted, the reply is refused, unless a gate will refuse just this call."""
    tool = services.describe(name)
    if not tool.restores:
        return str
    try:
        return restorer(tool, arguments, vault, services.runtime.assessor.rules.allows_host)
    except GuardDenied as refusal:
        if refuses_later and refuses_later(name):
            return str
        refusal.details["tool"] = mask(name)
        raise
