"""From a file, text or mapping to a validated `Policy`."""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from handrail.errors import PolicyError
from handrail.policy.parsed import parse_policy_text
from handrail.policy.problems import KeyPath, LineOf, locate, no_line, policy_error, validated
from handrail.policy.schema import Policy

PolicySource = Policy | Mapping[str, Any] | str | os.PathLike[str]
"""Anything that `load_policy` takes."""

STARTERS = Path(__file__).with_name("starters")
MAX_CHARACTERS = 1_000_000
_MAX_DEPTH = 32
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_POLICY_TEXT = re.compile(r"\A[\s\ufeff]*[{\[]|\n|:\s|\A\s*\Z")


def load_policy(
    source: PolicySource, env: Mapping[str, str] | None = None, *, name: str = "The policy"
) -> Policy:
    """The policy in a file, JSON or YAML text, or a mapping. `env` supplies each `${VAR}`."""
    if isinstance(source, Policy):
        return source
    file, text = None, None
    if isinstance(source, str) and _POLICY_TEXT.search(source):
        text = source
    elif isinstance(source, str | os.PathLike):
        file = Path(os.path.expanduser(source)).absolute()
        name, text = f"Policy {source}", read_policy_file(file)
    data: Any = source
    line_of: LineOf = no_line
    if text is not None:
        if len(text) > MAX_CHARACTERS:
            raise PolicyError(f"{name} is over {MAX_CHARACTERS:,} characters.", "Shorten it.")
        data, line_of = parse_policy_text(text, name)
    expander = _Expander(os.environ if env is None else env, name, line_of)
    data = expander.expand(data, ())
    if expander.problems:
        raise policy_error(name, expander.problems)
    policy = validated(Policy, data, name, line_of)
    return policy.located(file, hashlib.sha256(ascii(_ordered(data)).encode()).hexdigest())


def load_unexpanded(text: str, name: str = "The policy") -> Policy:
    """The policy in `text`, with a URL standing in for each variable that has no fallback."""
    needed = (match[1] for match in _VARIABLE.finditer(text) if match[2] is None)
    env = {variable: f"https://variable.invalid/{variable}" for variable in needed}
    # Without the line break, a single word would be taken for a path.
    return load_policy(text + "\n", env, name=name)


def starter_text(name: str) -> str:
    """The text of the starter policy with this name, comments included."""
    return read_policy_file(STARTERS / f"{name}.yaml")


@cache
def recommended_policy() -> Policy:
    """The policy that `Guard()` uses."""
    return load_policy(starter_text("recommended"))


def read_policy_file(path: Path) -> str:
    """The file's text, cut just past the longest that a policy may be."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise PolicyError(
            f"Cannot read policy {path}: {error.strerror}.", "Check the path."
        ) from None
    except UnicodeDecodeError:
        raise PolicyError(f"Policy {path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except ValueError:
        raise PolicyError(f"{str(path)!a} cannot be a file's name.", "Check the path.") from None


def _ordered(value: Any) -> Any:
    """The data in a form whose text is the same for the same policy, in any process."""
    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, dict):
        return sorted((str(key), _ordered(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_ordered(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)


class _Expander:
    """Copies the data with variables substituted, within limits that YAML aliases could dodge."""

    def __init__(self, env: Mapping[str, str], name: str, line_of: LineOf) -> None:
        self.problems: list[str] = []
        self._env, self._name, self._line_of = env, name, line_of
        self._budget = MAX_CHARACTERS

    def expand(self, value: Any, path: KeyPath) -> Any:
        self._budget -= 1
        if self._budget < 0 or len(path) > _MAX_DEPTH:
            raise PolicyError(
                f"{self._name} is too large or too deep once its aliases are expanded.",
                "Remove aliases that contain themselves or one another.",
            )
        if isinstance(value, str):
            return _VARIABLE.sub(
                lambda match: self._variable(match, path), self._whole(value, path)
            )
        if isinstance(value, Mapping):
            items = ((self._whole(key, path), item) for key, item in value.items())
            return {key: self.expand(item, (*path, key)) for key, item in items}
        if isinstance(value, list | tuple):
            return [self.expand(item, (*path, index)) for index, item in enumerate(value)]
        return value

    def _whole(self, text: Any, path: KeyPath) -> Any:
        """JSON escapes an emoji as two halves, which the YAML library does not join."""
        if not isinstance(text, str) or text.isascii():
            return text
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            where = locate(path, self._line_of)
            self.problems.append(f"{where}: this holds half of a character. Write it in full.")
            return ""

    def _variable(self, match: re.Match[str], path: KeyPath) -> str:
        name, fallback = match.groups()
        value = self._env.get(name) or fallback
        if value is None:
            self.problems.append(
                f"{locate(path, self._line_of)}: the variable {name} is unset or empty. "
                f"Set it, or write ${{{name}:-fallback}}."
            )
        return value or ""
