"""Running any command, isolated by bubblewrap."""

import os
import shutil
from dataclasses import replace

from handrail.calls.action import Action
from handrail.errors import GuardError
from handrail.execution.arguments import require_capability, system_argument
from handrail.execution.bubblewrap import require_narrow_root, sandbox_options
from handrail.execution.errors import execution_failed
from handrail.execution.process import CommandResult, ProcessRunner
from handrail.execution.settings import existing_root, flag
from handrail.policy.capabilities import COMMAND_CAPABILITIES

_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
}


class SandboxExecutor:
    """An executor that runs `cmd` with `/bin/sh`, showing it only `root` and the system's programs."""

    capabilities = frozenset(COMMAND_CAPABILITIES)

    def __init__(
        self,
        root: str | os.PathLike[str],
        writable: bool = False,
        network: bool = False,
        timeout: float = 60,
        max_output_bytes: int = 65_536,
    ) -> None:
        self.root = existing_root(root)
        require_narrow_root(self.root)
        options = sandbox_options(
            self.root, writable=flag("writable", writable), network=flag("network", network)
        )
        self._runner = ProcessRunner(self.root, _ENVIRONMENT, timeout, max_output_bytes)
        self._shell = (_find_bubblewrap(), *options, "--", "/bin/sh", "-c", "--")
        if not self._isolates(["user", "mnt", "pid", "ipc", *([] if network else ["net"])]):
            raise execution_failed(
                "bubblewrap is installed but cannot isolate commands here.",
                "Enable unprivileged user namespaces (sysctl user.max_user_namespaces, "
                "kernel.unprivileged_userns_clone) and let bwrap create namespaces under "
                "AppArmor and under any container's seccomp profile. Also check that `root` "
                "can be entered without superuser rights.",
            )

    def execute(self, action: Action) -> CommandResult:
        """The result is `{"returncode": n, "output": text}`, whatever the exit status."""
        require_capability(action, self.capabilities)
        return self._runner.run([*self._shell, system_argument(action, "cmd")])

    def _isolates(self, namespaces: list[str]) -> bool:
        """Whether a trial command really gets these namespaces, and no capabilities."""
        links = [f"/proc/self/ns/{name}" for name in namespaces]
        script = f"grep -q '^CapEff:.0*$' /proc/self/status && readlink {' '.join(links)}"
        # The caller's limits may be too tight for the trial.
        runner = replace(self._runner, timeout=10, max_output_bytes=4096)
        try:
            trial = runner.run([*self._shell, script])
            outside = [os.readlink(link) for link in links]
        except (GuardError, OSError):
            return False
        inside = set(trial["output"].split())
        reported = {identity.partition(":")[0] for identity in inside}
        succeeded = trial["returncode"] == 0 and reported.issuperset(namespaces)
        return succeeded and inside.isdisjoint(outside)


def _find_bubblewrap() -> str:
    program = shutil.which("bwrap")
    if program is None:
        raise execution_failed(
            "The sandbox needs bubblewrap, and `bwrap` is not on PATH.",
            "Install it (Linux only), for example with `apt-get install bubblewrap`.",
        )
    return os.path.abspath(program)
