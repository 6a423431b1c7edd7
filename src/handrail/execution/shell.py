"""Running commands from a fixed list."""

import os
from collections.abc import Mapping, Sequence

from handrail.calls.action import Action
from handrail.execution.arguments import require_capability, system_argument
from handrail.execution.errors import ExecutorRefusal, execution_failed
from handrail.execution.process import CommandResult, ProcessRunner
from handrail.execution.settings import existing_root, flag
from handrail.policy.capabilities import COMMAND_CAPABILITIES


class ShellExecutor:
    """An executor that runs, in `root`, the argv listed for `cmd`. The model's text is only a key."""

    capabilities = frozenset(COMMAND_CAPABILITIES)

    def __init__(
        self,
        root: str | os.PathLike[str],
        commands: Mapping[str, Sequence[str]],
        timeout: float = 10,
        max_output_bytes: int = 65_536,
        environment: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> None:
        self.root = existing_root(root)
        self._commands = _checked_commands(commands)
        self._check = flag("check", check)
        variables = {} if environment is None else _checked_environment(environment)
        self._runner = ProcessRunner(self.root, variables, timeout, max_output_bytes)

    def execute(self, action: Action) -> CommandResult:
        """The result is `{"returncode": n, "output": text}`."""
        require_capability(action, self.capabilities)
        argv = self._commands.get(system_argument(action, "cmd"))
        if argv is None:
            raise ExecutorRefusal(
                "`cmd` is not one of this tool's commands.",
                "Pass a listed command exactly as it is written, or add this one to `commands`.",
            )
        result = self._runner.run(argv)
        if self._check and result["returncode"] != 0:
            raise execution_failed(
                f"`cmd` exited with status {result['returncode']}.",
                "Repair what made it fail, or set `check=False` to receive its output.",
            )
        return result


def _checked_commands(commands: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    if not isinstance(commands, Mapping) or not commands:
        raise ValueError("`commands` must map at least one command string to its argv.")
    for command, argv in commands.items():
        if not _is_c_string(command) or not command:
            raise ValueError("Each key of `commands` must be a non-empty string.")
        if isinstance(argv, str) or not isinstance(argv, Sequence):
            raise ValueError("Each argv in `commands` must be a list.")
        if not all(map(_is_c_string, argv)):
            raise ValueError("Each argv in `commands` must hold strings without NUL characters.")
        if not argv or not os.path.isabs(argv[0]):
            raise ValueError("Each argv in `commands` must start with a program's absolute path.")
    return {command: tuple(argv) for command, argv in commands.items()}


def _checked_environment(environment: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(environment, Mapping) or not all(
        _is_c_string(name) and name and "=" not in name and _is_c_string(value)
        for name, value in environment.items()
    ):
        raise ValueError("`environment` must map variable names to strings.")
    return dict(environment)


def _is_c_string(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value
