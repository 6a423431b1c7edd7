"""The checks that a bundle can name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from handrail.checks.base import LocalCheck, RemoteCheck
from handrail.checks.local import LOCAL_CHECKS
from handrail.checks.remote import REMOTE_CHECKS
from handrail.policy.problems import Misplaced, first_problem, suggestion

CheckFunction = Callable[[Any, str, Mapping[str, Any]], Any]

_BUILT_IN: dict[str, type[LocalCheck] | type[RemoteCheck]] = {**LOCAL_CHECKS, **REMOTE_CHECKS}
_registered: dict[str, CheckFunction] = {}


class CustomCheck(NamedTuple):
    function: CheckFunction
    config: Mapping[str, Any]


Check = LocalCheck | RemoteCheck | CustomCheck


def register_check(name: str, function: CheckFunction) -> None:
    """Let bundles loaded from now on name `function(ctx, text, config)`, which returns a `CheckResult`."""
    if name in _BUILT_IN:
        raise ValueError(f"'{name}' is a built-in check. Choose another name.")
    _registered[name] = function


def build_check(name: str, config: Mapping[str, Any]) -> Check:
    if name in _registered:
        return CustomCheck(_registered[name], config)
    if name not in _BUILT_IN:
        advice = suggestion(name, [*_BUILT_IN, *_registered], "Register it with register_check.")
        raise Misplaced(["name"], f"there is no check called '{name}'. {advice}")
    kind: Any = _BUILT_IN[name]
    try:
        check: Check = kind(kind.config_model.model_validate(config))
    except ValidationError as error:
        problem = first_problem(error, kind.config_model)
        raise Misplaced(["config", *problem.path], str(problem)) from None
    return check
