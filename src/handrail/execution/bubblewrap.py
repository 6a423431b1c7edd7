"""The bubblewrap options that define the sandbox.

The sandbox starts empty and only listed paths are added, so a secret stays hidden without
anyone having to know where it is.
"""

import os
from pathlib import Path

_SYSTEM_DIRECTORIES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Not all of /etc: even without capabilities, root owns /etc/shadow and could read it.
_SYSTEM_SETTINGS = (
    "/etc/alternatives",
    "/etc/group",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
)
_NETWORK_SETTINGS = (
    "/etc/hosts",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
)
_NEVER_PART_OF_ROOT = ("/etc", "/proc", "/sys")
_NEVER_WHOLLY_IN_ROOT = ("~", "/home", "/root", "/dev", "/run", *_SYSTEM_DIRECTORIES)


def require_narrow_root(root: Path) -> None:
    """The root is shown in full, so it must not bring back what the sandbox hides."""
    guarded = (Path(os.path.realpath(os.path.expanduser(path))) for path in _NEVER_WHOLLY_IN_ROOT)
    if any(path.is_relative_to(root) for path in guarded) or any(
        map(root.is_relative_to, _NEVER_PART_OF_ROOT)
    ):
        raise ValueError("`root` must be a project's directory, not a home or system directory.")


def sandbox_options(root: Path, *, writable: bool, network: bool) -> list[str]:
    # --unshare-all merely tries for a user namespace; naming it makes it a requirement.
    options = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
    options += ["--new-session", "--die-with-parent", "--hostname", "sandbox"]
    if network:
        options.append("--share-net")
    for path in _SYSTEM_DIRECTORIES + _SYSTEM_SETTINGS + (_NETWORK_SETTINGS if network else ()):
        options += ["--ro-bind-try", path, path]
    # Root needs no capability to change the kernel's settings through a writable /proc.
    options += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    # After /tmp and /usr, so that a root inside one of them is not covered over.
    options += ["--bind" if writable else "--ro-bind", str(root), str(root)]
    return [*options, "--remount-ro", "/", "--chdir", str(root)]
