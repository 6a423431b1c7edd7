"""Opens the port, and keeps the workers that share it running."""

import logging
import multiprocessing
import os
import resource
import signal
import socket
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

from prometheus_client.multiprocess import mark_process_dead

from handrail.errors import GuardError
from handrail.server.gateway.service import Options, Service
from handrail.server.gateway.worker import BACKLOG, SIGNALS, reloaded, serve

_STALLED_CLIENT_MS = 300_000
_log = logging.getLogger("handrail")


def run_gateway(options: Options) -> None:
    """Serve until a signal says to stop."""
    policy = options.load_policy()
    # Signals wait until someone is ready for them. Threads inherit this, so it comes before any.
    signal.pthread_sigmask(signal.SIG_BLOCK, [*SIGNALS, signal.SIGCHLD])
    service = Service(policy, options)
    # Each open stream takes two descriptors.
    with suppress(ValueError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with _listen(options.host, options.port) as listener:
        _announce(service, listener)
        if options.workers == 1:
            serve(service, options, listener, None)
        else:
            _supervise(service, options, listener)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = f"Cannot listen on {host} port {port}: {error.strerror}."
        raise GuardError("INVALID_ARGUMENTS", cause, "Choose another --host or --port.") from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # Or a client that stops reading would hold its provider's connection for good.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALLED_CLIENT_MS)
    return listener


def _announce(service: Service, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    _log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    if not service.upstreams:
        _log.info("There is no upstream, so only /v1/scan and /v1/decide are served.")
    for name, upstream in service.upstreams.items():
        held = "the key held here" if upstream.key else "no key"
        _log.info(
            "Upstream '%s' gets %s.", name, held if service.needs_keys else "each caller's key"
        )


def _supervise(service: Service, options: Options, listener: socket.socket) -> None:
    def start() -> BaseProcess:
        arguments = service, options, listener, os.getpid()
        worker = multiprocessing.get_context("fork").Process(target=serve, args=arguments)
        worker.start()
        return worker

    # A signal with no handler may be dropped, even while it is blocked.
    signal.signal(signal.SIGCHLD, lambda *_: None)
    workers = [start() for _ in range(options.workers)]
    while (number := signal.sigwait([*SIGNALS, signal.SIGCHLD])) in (signal.SIGHUP, signal.SIGCHLD):
        if number == signal.SIGHUP:
            # Its own copy is for the workers that it may have to start.
            service = reloaded(service, options)
            _send(workers, signal.SIGHUP)
        for index, worker in enumerate(workers):
            if not worker.is_alive():
                _log.error("A worker ended with %s. Starting another.", worker.exitcode)
                mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
                time.sleep(0.5)
                workers[index] = start()
    listener.close()
    _send(workers, signal.SIGTERM)
    for worker in workers:
        worker.join()


def _send(workers: list[BaseProcess], number: int) -> None:
    for worker in workers:
        if worker.pid and worker.is_alive():
            os.kill(worker.pid, number)
