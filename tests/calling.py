"""Short ways to make a guard and a call."""

from handrail import Guard


def guard_with(policy=None, **options):
    return Guard(policy, store="memory", **options)


def attempt(surface, tool, returns="done", **arguments):
    """The result of a call whose tool returns `returns`."""
    return surface.run(tool, arguments, lambda args: returns)


def code_of(result):
    return result.error.code if result.error else result.outcome


def codes(surface, tool, times, **arguments):
    return [code_of(attempt(surface, tool, **arguments)) for _ in range(times)]


def finished(guard):
    """The entries that record an outcome."""
    return [entry for entry in guard.audit.entries() if "outcome" in entry]
