"""The policy keys that say where state is kept."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr

from handrail.policy.base import AnyCase, Section, Text


class State(Section):
    dir: Text = ".handrail"
    url: SecretStr | None = None
    """A PostgreSQL URL. The state, the log and the vaults then go there."""
    vaults: Annotated[Literal["memory", "stored"], AnyCase] | None = None
    """By default those of named runs are stored, and on PostgreSQL those of all runs."""
    vault_key_env: Text | None = None
    vault_days: Annotated[float, Field(gt=0)] = 30
