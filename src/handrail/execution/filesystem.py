"""Reading, writing and deleting text files under one directory."""

import errno
import os
import secrets
from contextlib import suppress

from handrail.calls.action import Action
from handrail.errors import ToolError
from handrail.execution.arguments import require_capability, text_argument
from handrail.execution.confinement import OPEN_FILE, locate, parent_directory, require_plain_file
from handrail.execution.errors import ExecutorRefusal, execution_failed, system_reason
from handrail.execution.settings import existing_root, positive_count


class FilesystemExecutor:
    """An executor for UTF-8 files strictly inside `root`. It never follows a link there."""

    capabilities = frozenset({"filesystem.read", "filesystem.write", "filesystem.delete"})

    def __init__(self, root: str | os.PathLike[str], max_bytes: int = 1_000_000) -> None:
        self.root = existing_root(root)
        self.max_bytes = positive_count("max_bytes", max_bytes)

    def execute(self, action: Action) -> str | dict[str, int]:
        """The result is the file's text, `{"bytes_written": n}` or `{"deleted": True}`."""
        require_capability(action, self.capabilities)
        relative = locate(self.root, action)
        try:
            with parent_directory(self.root, relative) as directory:
                if action.capability == "filesystem.read":
                    return self._read(directory, relative.name)
                if action.capability == "filesystem.write":
                    return self._write(directory, relative.name, text_argument(action, "content"))
                require_plain_file(os.lstat(relative.name, dir_fd=directory))
                os.unlink(relative.name, dir_fd=directory)
                return {"deleted": True}
        except FileNotFoundError:
            raise ToolError(
                "`path`, or a directory on the way to it, does not exist.",
                "Check the spelling. This tool does not create directories.",
            ) from None
        except OSError as error:
            raise ToolError(
                f"`path` could not be used: {system_reason(error)}.",
                "Use another file, or ask the user to repair this one.",
            ) from None

    def _read(self, directory: int, name: str) -> str:
        # Checked before opening, which can itself disturb a device, and again in case of a swap.
        require_plain_file(os.lstat(name, dir_fd=directory))
        with open(name, "rb", opener=lambda *_: os.open(name, OPEN_FILE, dir_fd=directory)) as file:
            require_plain_file(os.fstat(file.fileno()))
            data = file.read(self.max_bytes + 1)
        if len(data) > self.max_bytes:
            raise execution_failed(
                f"The file at `path` is larger than {self.max_bytes} bytes.",
                "Read a smaller file, or raise `max_bytes`.",
            )
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise ToolError("The file at `path` is not UTF-8.", "Read a text file.") from None

    def _write(self, directory: int, name: str, content: str) -> dict[str, int]:
        data = content.encode()
        if len(data) > self.max_bytes:
            raise ExecutorRefusal(
                f"`content` is larger than {self.max_bytes} bytes.",
                "Write less, or raise `max_bytes`.",
            )
        _replace_atomically(directory, name, data, _writable_original(directory, name))
        return {"bytes_written": len(data)}


def _writable_original(directory: int, name: str) -> os.stat_result | None:
    try:
        original = os.lstat(name, dir_fd=directory)
    except FileNotFoundError:
        return None
    require_plain_file(original)
    # Renaming needs no permission on the file, so it would override a read-only mode.
    if not os.access(name, os.W_OK, dir_fd=directory):
        raise OSError(errno.EACCES, "read-only file")
    return original


def _replace_atomically(
    directory: int, name: str, data: bytes, original: os.stat_result | None
) -> None:
    draft = f".handrail-{secrets.token_hex(8)}"
    # The original may be private, so its replacement starts private. New files follow the umask.
    mode = 0o600 if original else 0o666
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=directory)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if original:
                _copy_access(descriptor, original)
            os.fsync(descriptor)
        os.replace(draft, name, src_dir_fd=directory, dst_dir_fd=directory)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=directory)
        raise


def _copy_access(descriptor: int, original: os.stat_result) -> None:
    # Two steps, because an ordinary user may be able to keep the group but not the owner.
    with suppress(OSError):
        os.fchown(descriptor, -1, original.st_gid)
        os.fchown(descriptor, original.st_uid, -1)
    # Set-ID bits are left out: new content must not inherit the old program's privileges.
    os.fchmod(descriptor, original.st_mode & 0o777)
