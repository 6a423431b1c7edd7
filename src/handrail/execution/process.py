"""Running one command within limits of time and output."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from handrail.errors import ToolError
from handrail.execution.errors import execution_failed, system_reason
from handrail.execution.settings import positive_count, timeout_seconds

# A background child can hold the pipe open, so the command's exit has to be polled for.
_POLL_SECONDS = 0.02
_READ_BYTES = 65_536


class CommandResult(TypedDict):
    """`output` is standard output and standard error, interleaved as they were written."""

    returncode: int
    output: str


@dataclass(frozen=True)
class ProcessRunner:
    """Gives each command its own process group, and kills that group however the run ends."""

    directory: Path
    environment: Mapping[str, str]
    timeout: float
    max_output_bytes: int

    def __post_init__(self) -> None:
        timeout_seconds(self.timeout)
        positive_count("max_output_bytes", self.max_output_bytes)

    def run(self, argv: Sequence[str]) -> CommandResult:
        with self._start(argv) as process:
            try:
                output = self._collect(process)
            finally:
                if process.returncode is None:
                    _kill_group(process)
        return {"returncode": process.returncode, "output": output.decode(errors="replace")}

    def _start(self, argv: Sequence[str]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                argv,
                cwd=self.directory,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(
                f"`cmd` could not be started: {system_reason(error)}.",
                "Use another command, or ask the user to check the program and the workspace.",
            ) from None

    def _collect(self, process: subprocess.Popen[bytes]) -> bytearray:
        assert process.stdout is not None
        pipe = process.stdout.fileno()
        deadline = time.monotonic() + self.timeout
        output = bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while not _finish(process, within=0 if selector.get_map() else _POLL_SECONDS):
                if time.monotonic() >= deadline:
                    raise execution_failed(
                        f"`cmd` ran for more than {self.timeout:g} seconds and was killed.",
                        "Check what it left behind, then run something quicker or raise `timeout`.",
                    )
                readable = selector.get_map() and selector.select(_POLL_SECONDS)
                if readable and not self._read_into(output, pipe):
                    selector.unregister(pipe)
            while selector.select(0) and self._read_into(output, pipe):
                pass
        return output

    def _read_into(self, output: bytearray, pipe: int) -> bool:
        """Append what the pipe holds. False means that it has closed."""
        chunk = os.read(pipe, _READ_BYTES)
        output += chunk
        if len(output) > self.max_output_bytes:
            raise execution_failed(
                f"`cmd` printed more than {self.max_output_bytes} bytes and was stopped.",
                "Check what it left behind, then make it print less or raise `max_output_bytes`.",
            )
        return bool(chunk)


def _finish(process: subprocess.Popen[bytes], within: float) -> bool:
    """Wait for the command to exit and, if it does, kill what it left in the background."""
    try:
        process.wait(within)
    except subprocess.TimeoutExpired:
        return False
    # Done at once, before an empty group's number can be given to another process.
    _kill_group(process)
    return True


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    # macOS answers with a permission error when only zombies remain.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
