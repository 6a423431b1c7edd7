"""Executors run in place of a tool's function; verifiers inspect what a call did."""

from handrail.execution.errors import ExecutorRefusal, VerificationError
from handrail.execution.filesystem import FilesystemExecutor
from handrail.execution.network import NetworkExecutor
from handrail.execution.protocols import Executor, Verifier
from handrail.execution.sandbox import SandboxExecutor
from handrail.execution.shell import ShellExecutor
from handrail.execution.verifier import WorkspaceVerifier

__all__ = [
    "Executor",
    "ExecutorRefusal",
    "FilesystemExecutor",
    "NetworkExecutor",
    "SandboxExecutor",
    "ShellExecutor",
    "VerificationError",
    "Verifier",
    "WorkspaceVerifier",
]
