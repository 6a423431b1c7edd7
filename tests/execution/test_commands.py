import os
import select
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from execution.test_executors import SECRET, action, failure
from handrail.errors import GuardError, ToolError
from handrail.execution import ExecutorRefusal, SandboxExecutor, ShellExecutor, sandbox


def run(executor, cmd):
    return executor.execute(action("shell.execute", cmd=cmd))


@pytest.fixture
def bubblewrap():
    if shutil.which("bwrap") is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("bubblewrap is not installed")


@pytest.fixture
def sandboxed(bubblewrap, tmp_path):
    return lambda script, **settings: run(SandboxExecutor(tmp_path, **settings), script)


@pytest.fixture
def listed(tmp_path):
    def run_listed(script, **settings):
        return run(ShellExecutor(tmp_path, {"go": ["/bin/sh", "-c", script]}, **settings), "go")

    return run_listed


@pytest.fixture(params=["listed", "sandboxed"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def lifeline(tmp_path):
    """Reads from a FIFO, which ends only once every process that holds it has died."""
    os.mkfifo(tmp_path / "lifeline")
    reader = os.open(tmp_path / "lifeline", os.O_RDONLY | os.O_NONBLOCK)
    yield lambda: os.read(reader, 100) if select.select([reader], [], [], 3)[0] else None
    os.close(reader)


def test_output_is_merged_and_stdin_is_empty(either, tmp_path):
    result = either(r"pwd; cat; printf 'a\r\n\377' >&2")
    assert result == {"returncode": 0, "output": f"{tmp_path}\na\r\n\ufffd"}


def test_the_environment_is_not_inherited(either, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    assert SECRET not in either("env")["output"]


def test_the_output_limit_is_exact(either):
    assert either("printf 123", max_output_bytes=3)["output"] == "123"
    failure(GuardError, "3 bytes", lambda: either("printf 1234", max_output_bytes=3))


def test_closing_the_output_does_not_dodge_the_timeout(either):
    failure(GuardError, "seconds", lambda: either("exec >&- 2>&-; sleep 9", timeout=0.1))


@pytest.mark.parametrize(
    ("ending", "cause"), [("true", ""), ("wait", "seconds"), (f"yes {SECRET}", "bytes")]
)
def test_no_child_outlives_the_call(either, lifeline, ending, cause):
    script = f"exec 3>lifeline; trap '' TERM; sleep 9 & echo up >&3; {ending}"
    if cause:
        failure(GuardError, cause, lambda: either(script, timeout=0.4))
    else:
        assert either(script)["returncode"] == 0
    assert (lifeline(), lifeline()) == (b"up\n", b"")


def test_only_exact_commands_run_and_no_shell_expands_them(tmp_path):
    executor = ShellExecutor(tmp_path, {"say": ["/bin/echo", "$HOME;", "*"]})
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, [executor] * 8, ["say"] * 8))
    assert results == [{"returncode": 0, "output": "$HOME; *\n"}] * 8
    for cmd in "say ", "SAY", f"say {SECRET}", "", None:
        failure(ExecutorRefusal, "`cmd`", run, executor, cmd)


def test_check_and_environment(listed):
    failure(GuardError, "status 3", listed, f"echo {SECRET}; exit 3")
    result = listed("echo $A; exit 3", check=False, environment={"A": "b"})
    assert result == {"returncode": 3, "output": "b\n"}


def test_a_missing_program_is_an_ordinary_failure(tmp_path):
    executor = ShellExecutor(tmp_path, {"go": [str(tmp_path / SECRET)]})
    failure(ToolError, "could not be started", run, executor, "go")


def test_the_sandbox_hides_everything_else(sandboxed, tmp_path, tmp_path_factory):
    neighbour = tmp_path_factory.mktemp("neighbour")
    (tmp_path / "link").symlink_to(neighbour)
    hidden = f"/etc/shadow /etc/ssh /etc/ssl/private /home /root /run {neighbour} link"
    assert sandboxed(f"for p in {hidden} /usr; do test -e $p && echo $p; done") == {
        "returncode": 0,
        "output": "/usr\n",
    }


def test_the_sandbox_is_read_only_unless_asked(sandboxed, tmp_path):
    places = "/ /usr /etc/passwd /proc/sys/kernel/core_pattern /tmp ."
    script = f"for p in {places}; do test -w $p && echo $p; done; touch made 2>/dev/null"
    assert sandboxed(script) == {"returncode": 1, "output": "/tmp\n"}
    assert not (tmp_path / "made").exists()
    assert sandboxed(script, writable=True) == {"returncode": 0, "output": "/tmp\n.\n"}
    assert (tmp_path / "made").exists()


def test_the_sandbox_has_no_privileges(sandboxed):
    output = sandboxed("grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status")["output"]
    assert [int(value, 16) for value in output.split()[1::2]] == [0, 0, 1]


@pytest.mark.parametrize("network", [False, True])
def test_the_sandbox_has_a_network_only_if_asked(sandboxed, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        result = sandboxed(f"bash -c ': >/dev/tcp/127.0.0.1/{port}'", network=network)
        assert result["returncode"] == (0 if network else 1)
        assert bool(select.select([server], [], [], 0)[0]) is network


def test_the_sandbox_dies_with_its_parent(bubblewrap, tmp_path, lifeline):
    program = (
        "from execution.test_commands import SandboxExecutor, run;"
        f"run(SandboxExecutor({str(tmp_path)!r}), 'exec >lifeline; setsid sleep 9 & echo up; wait')"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", program], env=environment) as parent:
        started = lifeline()
        parent.kill()
    assert (started, lifeline()) == (b"up\n", b"")


def test_a_missing_bubblewrap_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install bubblewrap" in failure(GuardError, "PATH", SandboxExecutor, tmp_path).fix


@pytest.mark.parametrize("body", ["exit 1", "exit 0", 'shift $(($# - 1)); exec sh -c "$1"'])
def test_a_bubblewrap_that_does_not_isolate_is_refused(tmp_path, monkeypatch, body):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{body}\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Enable" in failure(GuardError, "cannot isolate", SandboxExecutor, tmp_path).fix


def test_the_probe_notices_a_shared_network(bubblewrap, tmp_path, monkeypatch):
    options = sandbox.sandbox_options(tmp_path, writable=False, network=True)
    monkeypatch.setattr(sandbox, "sandbox_options", lambda *_, **__: options)
    failure(GuardError, "cannot isolate", SandboxExecutor, tmp_path)
