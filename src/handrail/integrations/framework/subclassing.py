"""Puts guarded methods on a framework's object where it has no hook around them."""

from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def mix_in(target: T, *mixins: type) -> T:
    """In place. Unlike a wrapper, the object still passes the framework's checks of its type."""
    if not isinstance(target, mixins):
        base: Any = type(target)
        object.__setattr__(target, "__class__", _subclass(base, mixins))
    return target


def unguarded(target: Any) -> Any:
    """What `super()` is to a mixin's methods."""
    return super(type(target), target)


@cache
def _subclass(base: Any, mixins: tuple[type, ...]) -> Any:
    names = {"__module__": base.__module__, "__qualname__": base.__qualname__}
    # Python changes an object's class only if the first base stays, so the methods are copied in.
    methods = {k: v for mixin in mixins for k, v in vars(mixin).items() if not k.startswith("__")}
    return type(base)(base.__name__, (base, *mixins), names | methods)
