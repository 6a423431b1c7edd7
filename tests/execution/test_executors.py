"""The package's contract, and helpers for the tests of each executor."""

import pickle

import pytest

from handrail.calls.action import Action, CallContext
from handrail.errors import GuardDenied, GuardError
from handrail.execution import (
    Executor,
    ExecutorRefusal,
    FilesystemExecutor,
    NetworkExecutor,
    SandboxExecutor,
    ShellExecutor,
    VerificationError,
    Verifier,
    WorkspaceVerifier,
)

SECRET = "hunter2"
COMMANDS = {"true": ["/usr/bin/true"]}


def action(capability, directory="/", paths=(), **arguments):
    context = CallContext(str(directory))
    return Action("tool", capability, arguments, context, paths=tuple(map(str, paths)))


def failure(kind, cause, function, *arguments):
    """Require exactly this class, since it decides whether a session halts, and no secret."""
    with pytest.raises(GuardError) as caught:
        function(*arguments)
    error = caught.value
    codes = {ExecutorRefusal: "TOOL_DENIED", VerificationError: "VERIFICATION_FAILED"}
    assert (type(error), error.code) == (kind, codes.get(kind, "UPSTREAM_ERROR"))
    assert cause in error.cause
    assert error.fix
    assert SECRET not in f"{error.to_dict()} {error.__cause__}"
    return error


def test_classes_follow_the_protocols(tmp_path):
    assert isinstance(FilesystemExecutor(tmp_path), Executor)
    assert isinstance(ShellExecutor(tmp_path, COMMANDS), Executor)
    assert isinstance(WorkspaceVerifier(tmp_path), Verifier)


def test_another_capability_is_a_denial_that_survives_pickling(tmp_path):
    request = action("email.send", tmp_path, path="a", cmd="true")
    for executor in FilesystemExecutor(tmp_path), ShellExecutor(tmp_path, COMMANDS):
        error = failure(ExecutorRefusal, "capability", executor.execute, request)
        assert isinstance(error, GuardDenied)
        assert pickle.loads(pickle.dumps(error)).to_dict() == error.to_dict()


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (FilesystemExecutor, "root", ["", None, "/no/such/directory", __file__, "a\0"]),
        (FilesystemExecutor, "max_bytes", [0, -1, True, 1.5, "1"]),
        (ShellExecutor, "commands", [{}, ["a"], {"": ["/a"]}, {"a": "/a"}, {"a": []}]),
        (ShellExecutor, "commands", [{"a": ["ls"]}, {"a": ["/a", 1]}, {"a": ["/a\0"]}]),
        (ShellExecutor, "timeout", [0, True, "1", float("nan"), float("inf")]),
        (ShellExecutor, "environment", [[], {"A": 1}, {"A=": "b"}, {"": "b"}]),
        (ShellExecutor, "check", [None]),
        (SandboxExecutor, "root", ["/", "/etc", "/usr", "/proc", "~"]),
        (SandboxExecutor, "network", ["false"]),
        (NetworkExecutor, "domains", ["a.test", [], None, ["*"], ["https://a.test"], [1]]),
        (NetworkExecutor, "resolver", [None]),
        (NetworkExecutor, "ssl_context", [False]),
        (WorkspaceVerifier, "max_files", [0]),
    ],
)
def test_bad_settings_are_named(tmp_path, kind, name, values):
    required = {
        ShellExecutor: {"root": tmp_path, "commands": COMMANDS},
        NetworkExecutor: {"domains": ["a.test"]},
    }.get(kind, {"root": tmp_path})
    for value in values:
        with pytest.raises(ValueError, match=name):
            kind(**{**required, name: value})
