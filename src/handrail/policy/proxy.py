"""The policy keys of the MCP proxy."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from handrail.policy.base import Many, Positive, Section, Text
from handrail.policy.operations import Scalar, Url


class Upstream(Section):
    """An MCP server behind the proxy."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    url: Url | None = None
    command: Text | None = None
    args: Many[Scalar] = ()
    env: dict[str, Scalar] = {}
    cwd: Text | None = None
    headers: dict[str, Scalar] = {}
    auth: Text | None = None
    prefix: bool | Text = False
    timeout_ms: Positive = 60_000

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("An upstream is reached one way. Give either url or command.")
        return self


class Proxy(Section):
    """How the proxy serves its clients."""

    max_message_bytes: Positive = 16 << 20
    wait_ms: Positive = 8_000
    """How long a handshake or a listing waits for a slow upstream before going on without it."""
    client_approval: bool = True
    """Whether a client that can show a form is asked for approvals."""
    max_clients: Positive = 32
    """How many HTTP clients have their upstreams running at once."""
    allowed_hosts: Many[Text] = ()
    allowed_origins: Many[Text] = ()
    operator_token_env: Text = "HANDRAIL_OPERATOR_TOKEN"
