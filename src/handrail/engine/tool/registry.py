"""`@guard.tool`: checks a function, and makes the wrapper that agents get instead of it."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from handrail.calls.arguments import Signature
from handrail.calls.tool import Tool, describe_tool, facts_about
from handrail.policy import Policy
from handrail.policy.base import NamePatterns

if TYPE_CHECKING:
    from handrail.execution import Executor, Verifier


class Registered(NamedTuple):
    tool: Tool
    function: Callable[..., Any]
    signature: Signature
    is_coroutine: bool
    executor: "Executor | None"
    verifier: "Verifier | None"

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Misplaced arguments get names that validation will refuse, so they are audited too."""
        if not args:
            return kwargs
        names = self.signature.positional
        named = {names[i] if i < len(names) else f"#{i + 1}": value for i, value in enumerate(args)}
        return named | {
            f"{name} (twice)" if name in named else name: v for name, v in kwargs.items()
        }


def register(
    function: Callable[..., Any],
    name: str,
    policy: Policy,
    /,
    executor: "Executor | None" = None,
    verifier: "Verifier | None" = None,
    sandboxed: bool = False,
    **given: Any,
) -> Registered:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError(
            f"'{name}' is a generator, so it would run after its checks. Return a list."
        )
    capability = given.get("capability") or facts_about(name, policy).get("capability")
    if capability and capability not in policy.known_capabilities:
        raise ValueError(
            f"Capability '{capability}' is unknown. Declare it under `capabilities` in the policy, "
            f"or use one of: {', '.join(policy.known_capabilities)}."
        )
    is_named = any(
        name in NamePatterns(rule.tools) if rule.tools else not rule.capability
        for rule in policy.rules
    )
    if policy.rules and not (capability or is_named):
        raise ValueError(
            f"No rule could match '{name}'. Give it a capability, or name it in a rule's `tools`."
        )
    if sandboxed and executor is None:
        raise ValueError(
            f"'{name}' is marked sandboxed but would run its own code. Give it an executor."
        )
    if executor is not None and capability not in executor.capabilities:
        raise ValueError(
            f"The executor cannot do '{capability}'. It does: "
            f"{', '.join(sorted(executor.capabilities))}."
        )
    signature = Signature(function)
    tool = describe_tool(name, policy, given=given, parameters=signature.names)
    return Registered(
        tool, function, signature, inspect.iscoroutinefunction(function), executor, verifier
    )


def make_wrapper(
    registered: Registered, call: Callable[..., Any], acall: Callable[..., Any]
) -> Callable[..., Any]:
    """It has no `__wrapped__`, which frameworks would follow past the guard."""
    own = int(registered.signature.takes_self)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return call(registered.by_name(args[own:], kwargs), args[:own])

    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        return await acall(registered.by_name(args[own:], kwargs), args[:own])

    chosen: Any = async_wrapper if registered.is_coroutine else wrapper
    function, signature = registered.function, registered.signature
    for attribute in ("__module__", "__qualname__", "__doc__"):
        setattr(chosen, attribute, getattr(function, attribute, None) or getattr(chosen, attribute))
    chosen.__name__ = registered.tool.name
    chosen.__annotations__ = signature.hints
    # Annotations written as strings could not be resolved from this module.
    parameters = [
        p.replace(annotation=signature.hints.get(p.name, p.annotation))
        for p in signature.declared.parameters.values()
    ]
    returns = signature.hints.get("return", inspect.Signature.empty)
    chosen.__signature__ = inspect.Signature(parameters, return_annotation=returns)
    return chosen  # type: ignore[no-any-return]
