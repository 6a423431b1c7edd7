"""The policy keys of the LLM gateway."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from handrail.hosts import web_origin_of
from handrail.policy.base import Positive, Section
from handrail.policy.operations import Url

# The gateway's own routes, and the first segments of the providers'.
_TAKEN = re.compile(r"healthz|readyz|metrics|chat|responses|embeddings|models|v\d\w*")


def _base_url(url: str) -> str:
    if not web_origin_of(url) or "?" in url or "#" in url:
        raise ValueError("Give a host and a path alone, with no user, query or fragment.")
    return url.rstrip("/")


def _free_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) or _TAKEN.fullmatch(name):
        raise ValueError("This cannot begin a path here. Use a name like openai or local-1.")
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("Give the name of an environment variable, in capitals, never the key.")
    return name


class ModelUpstream(Section):
    """A provider that the gateway sends model calls to."""

    url: Annotated[Url, AfterValidator(_base_url)]
    key_env: Annotated[str, AfterValidator(_variable)] | None = None
    """The variable that holds the provider's key, which only callers with an agent key may use."""
    key_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """By default the provider's key goes where the caller put its agent key."""
    timeout_s: Positive = 600
    """How long the provider may stay silent."""


class Gateway(Section):
    """Where the gateway sends model calls."""

    upstreams: dict[Annotated[str, AfterValidator(_free_name)], ModelUpstream] = {}
