"""Copies of audit entries for other systems, sent after the entry is written."""

import logging
from collections.abc import Mapping

from handrail.audit.canonical import canonical
from handrail.audit.outbox import Outbox, post_json


class LoggingExporter(Outbox):
    """Logs each entry as JSON, at level INFO."""

    def __init__(self, logger: str = "handrail.audit") -> None:
        log = logging.getLogger(logger)
        super().__init__(lambda entry: log.info("%s", canonical(entry).decode()))


class HttpExporter(Outbox):
    """Posts each entry as JSON."""

    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("The exporter's URL must begin with http:// or https://.")
        super().__init__(lambda entry: post_json(url, canonical(entry), headers or {}))
