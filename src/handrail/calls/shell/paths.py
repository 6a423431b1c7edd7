"""Records the files that a line names, and judges what it does to them."""

import posixpath
from fnmatch import fnmatchcase

from handrail.calls.agent_settings import is_agent_setting
from handrail.calls.sensitive_paths import is_credential_path, is_persistence_path
from handrail.detect import lazy

from .globs import aims_at_credentials
from .options import names
from .report import FileUse, Use
from .state import DOWNLOADED, Scope, Stream, Word

CREDENTIAL_DENIAL = "uses a credential path"
"""The one denial that a policy can lift, by naming the exact path."""
OPERATOR_DENIAL = "Handrail's operator commands are for people, not agents"

_SYSTEM_DIRECTORIES = names(
    """/bin /boot /dev /etc /home /lib /lib32 /lib64 /opt /proc /root /run /sbin /srv /sys /usr
    /var /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/local /usr/share /var/lib /users /system
    /library /applications /private /private/etc /private/var"""
)
_BUILD_OUTPUT = names(
    """node_modules dist build target coverage htmlcov __pycache__ .pytest_cache .mypy_cache
    .ruff_cache .tox .next .turbo"""
)
_STREAM_DEVICE = lazy.pattern(r"/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/[0-9]+)")
DISK_DEVICE = lazy.pattern(r"/dev/(?:[shv]d[a-z*?\[]|xvd|nvme|mmcblk|r?disk|md[0-9]|dm-|mapper/)")
_SOCKET_DEVICE = lazy.pattern(r"/dev/(?:tcp|udp)/([^/]*)")
_PROCESS_ENVIRONMENT = lazy.pattern(r"/proc/[^/]+/environ")
_EVERYTHING = lazy.pattern(r"\.?[*?]*\*[*?]*|\*\.\*")
_GLOB_COST = 20


def note_file(
    word: Word,
    use: Use,
    scope: Scope,
    *,
    recursive: bool = False,
    is_listing: bool = False,
    only_named: tuple[str, ...] = (),
) -> None:
    if word.text in ("", "-") or _STREAM_DEVICE.fullmatch(word.text):
        return
    findings = scope.findings
    located = scope.locate(word)
    if located.is_known:
        findings.files[FileUse(located.text, use, recursive, located.is_glob, only_named)] = None
    elif use in ("read", "unknown"):
        findings.reads_unknown_files = True
    else:
        findings.has_unknown_files = True
    path = normalise(located.text)
    if is_credential_path(path) or (".." in located.text and is_credential_path(located.text)):
        findings.deny(CREDENTIAL_DENIAL)
    elif located.is_glob and not is_listing:
        findings.spend(_GLOB_COST)
        if aims_at_credentials(path):
            findings.deny(CREDENTIAL_DENIAL)
    if use in ("write", "delete"):
        if DISK_DEVICE.match(path):
            findings.deny("overwrites a disk")
        if is_persistence_path(path):
            findings.floor(70, "changes a profile, hook, workflow, log or system setting")
    if use != "read" and is_agent_setting(path):
        findings.floor(70, "may change an agent's hooks, permissions or policy")
    if socket := _SOCKET_DEVICE.match(path):
        findings.floor(70, "opens a raw socket")
        findings.outbound = True
        findings.hosts[socket[1].lower()] = None
    elif _PROCESS_ENVIRONMENT.fullmatch(path):
        findings.floor(70, "reads the environment of a process")


def note_tree_deletion(word: Word, scope: Scope) -> None:
    """Record the deletion of a path with everything below it."""
    note_file(word, "delete", scope, recursive=True)
    is_rebuilt = word.is_known and posixpath.basename(normalise(word.text)) in _BUILD_OUTPUT
    scope.findings.floor(70, "deletes recursively", is_routine=is_rebuilt)
    if word.text and (kind := _vital_directory(scope.locate(word), scope)):
        scope.findings.deny(f"recursively deletes {kind}")


def _vital_directory(target: Word, scope: Scope) -> str | None:
    parts = normalise(target.text).split("/")
    while target.is_glob and _EVERYTHING.fullmatch(parts[-1]) and len(parts) > 1:
        parts.pop()
    path = "/".join(parts)
    if not path.strip("/"):
        return "the root directory"

    def covers(directory: str) -> bool:
        ancestor = "/".join(directory.split("/")[: len(parts)])
        if not target.is_glob:
            return ancestor == path
        return ancestor.count("/") == len(parts) - 1 and fnmatchcase(ancestor, path[:1024])

    if covers(normalise(scope.findings.home)):
        return "the home directory"
    if path.lower() in _SYSTEM_DIRECTORIES or (
        len(parts) == 2 and any(covers(each) for each in _SYSTEM_DIRECTORIES)
    ):
        return "a system directory"
    return "the whole working directory" if covers(normalise(scope.findings.cwd)) else None


def normalise(path: str) -> str:
    # POSIX lets two leading slashes stand, so normpath keeps them.
    return posixpath.normpath(path).replace("//", "/")


def apply_redirects(redirects: list[tuple[str, Word]], scope: Scope, stdin: Stream) -> Stream:
    """Record the files of a command's redirections, and describe the input they give it."""
    for operator, target in redirects:
        if operator == "<<<":
            stdin = Stream(target.origin, target)
        elif operator.endswith("&") and not target.text.strip("0123456789-"):
            continue
        elif operator.startswith("<"):
            note_file(target, "write" if operator == "<>" else "read", scope)
            origin = DOWNLOADED if _SOCKET_DEVICE.match(target.text) else target.origin
            stdin = Stream(origin | stdin.origin, None, stdin.is_piped or bool(origin))
        else:
            note_file(target, "write", scope)
    return stdin
