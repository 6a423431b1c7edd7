"""Delivery that never delays or fails a call."""

import atexit
import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from handrail.private import reset_after_fork

_CAPACITY = 10_000
_EXIT_GRACE_S = 3
_POST_TIMEOUT_S = 5


class Outbox:
    """Hands items to `deliver` on a thread of its own. `dropped` counts those that never arrived."""

    def __init__(self, deliver: Callable[[Any], object]) -> None:
        self.dropped = 0
        self._deliver = deliver
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        """Start afresh, as a forked child must."""
        self._items: queue.Queue[Any] = queue.Queue(_CAPACITY)
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None

    def put(self, item: Any) -> None:
        """Queue the item for delivery. This never waits or fails."""
        with self._lock:
            try:
                self._items.put_nowait(item)
            except queue.Full:
                self.dropped += 1
            if self._worker is None:
                self._worker = threading.Thread(target=self._work, daemon=True)
                self._worker.start()
                atexit.register(self.flush)

    def flush(self, timeout: float = _EXIT_GRACE_S) -> None:
        """Wait until everything is delivered or dropped, or time runs out."""
        deadline = time.monotonic() + timeout
        while self._items.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def _work(self) -> None:
        while True:
            item = self._items.get()
            try:
                self._deliver(item)
            except Exception as error:
                with self._lock:
                    self.dropped += 1
                # A webhook's URL is a secret, and errors quote it.
                logging.getLogger("handrail").warning(
                    "A delivery failed: %s.", type(error).__name__
                )
            self._items.task_done()


def post_json(url: str, body: bytes, headers: Mapping[str, str]) -> None:
    from urllib import request

    class StayPut(request.HTTPRedirectHandler):
        def redirect_request(self, *_: Any) -> None:
            return None

    message = request.Request(url, body, {"Content-Type": "application/json", **headers})
    request.build_opener(StayPut).open(message, timeout=_POST_TIMEOUT_S).close()
