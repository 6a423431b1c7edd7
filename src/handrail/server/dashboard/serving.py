"""Runs the dashboard on a thread of its own."""

import getpass
import os
import socket
import stat
import threading
from contextlib import suppress
from typing import Self, TextIO

import uvicorn

from handrail.audit import AuditReader, MemoryLog
from handrail.calls.approvers import approvers
from handrail.engine.operator import Operator
from handrail.engine.storage import signing_key
from handrail.errors import GuardError
from handrail.private import make_private_folder
from handrail.server.dashboard.app import Api
from handrail.server.dashboard.background import Watcher
from handrail.server.dashboard.index import Index
from handrail.server.dashboard.logins import LINK_S
from handrail.server.dashboard.protection import Protection
from handrail.steps import run


class Dashboard:
    """Serves at `url` until it is closed. Port 0 takes any free one."""

    def __init__(
        self,
        operator: Operator,
        host: str = "127.0.0.1",
        port: int = 8765,
        secure_cookies: bool = False,
    ) -> None:
        log, policy = operator.audit, operator.policy
        if not isinstance(log, AuditReader):
            raise GuardError(
                "INVALID_ARGUMENTS",
                "The dashboard cannot read this guard's audit log.",
                "Give the log the methods of handrail.audit.AuditReader.",
            )
        self._has_approvers = bool(run(operator.read(approvers)))
        state = None if isinstance(log, MemoryLog) else policy.path(policy.state.dir)
        if state:
            make_private_folder(state)
        listener = _listen(host, port)
        port = listener.getsockname()[1]
        reached = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{reached}]:{port}" if ":" in reached else f"http://{reached}:{port}"
        self._watcher = Watcher(
            log, signing_key(policy.audit.key_env), Index(state and state / "dashboard")
        )
        self._api = Api(operator, self._watcher, port, secure_cookies)
        config = uvicorn.Config(
            Protection(self._api.app(), host, policy.dashboard.url),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=[[listener]], name="handrail-dashboard", daemon=True
        )
        self._thread.start()

    def login_link(self, name: str | None = None) -> str:
        """Logs one browser in, within 15 minutes. Decisions bear `name`, by default your user's."""
        return f"{self.url}/#login={self._api.logins.new_code(name or _user_name())}"

    def announce(self, out: TextIO, always_link: bool = False) -> None:
        """Say where it is. A link goes to a terminal, or on first use to anything but a file."""
        print(f"The Handrail dashboard is at {self.url}", file=out)
        if always_link or out.isatty() or not (self._has_approvers or _is_file(out)):
            advice = f"Log in with this link. It works once, within {LINK_S // 60} minutes:"
            print(f"{advice}\n\n  {self.login_link()}\n", file=out, flush=True)
            return
        print(
            "Log in with a token from `handrail approvers add NAME`. No login link is written here, "
            "where an agent might read it; for one, run `handrail dashboard` at a terminal or with --link.",
            file=out,
            flush=True,
        )

    def wait(self) -> None:
        """Block until it is closed."""
        self._thread.join()

    def close(self) -> None:
        if not self._server.should_exit:
            self._server.should_exit = True
            self._thread.join()
            self._watcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise GuardError(
            "INVALID_ARGUMENTS",
            f"The dashboard cannot listen on port {port} of {host}: {error.strerror}.",
            "Choose another port or host.",
        ) from None
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _user_name() -> str:
    with suppress(KeyError, OSError):  # A container's user may have none.
        return getpass.getuser()
    return "operator"


def _is_file(stream: TextIO) -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False
