"""What an editor shows of the public names."""

import inspect
from importlib import import_module

import pytest

from handrail.guard.guard import ToolOptions
from handrail.policy.capabilities import ToolFacts

PACKAGES = "audit checks content detect execution policy store wire integrations.loop".split()


def undocumented(name, value):
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return
    if not (value.__doc__ or "").strip():
        yield name
    for base in value.__mro__ if inspect.isclass(value) else ():
        for member, own in vars(base).items() if base.__module__.startswith("handrail") else ():
            is_public = not member.startswith("_") and (
                inspect.isfunction(own) or isinstance(own, property)
            )
            if is_public and not inspect.getdoc(getattr(value, member)):
                yield f"{name}.{member}"


@pytest.mark.parametrize("path", ["handrail", *(f"handrail.{name}" for name in PACKAGES)])
def test_every_public_name_has_a_docstring(path):
    module = import_module(path)
    assert [
        own for name in module.__all__ for own in undocumented(name, getattr(module, name))
    ] == []


def test_tool_offers_every_fact_of_the_policy_as_an_option():
    assert ToolFacts.model_fields.keys() <= ToolOptions.__annotations__.keys()
