"""The OpenAPI description of the gateway's own routes, made from the types that they use."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from handrail.server.gateway import verdicts
from handrail.server.gateway.callers import RUN_HEADER
from handrail.wire.slots import Json


class Problem(msgspec.Struct):
    """What went wrong."""

    code: str
    message: str


class ErrorReply(msgspec.Struct):
    """The body of any refusal."""

    error: Problem


_TYPES = (
    verdicts.ScanRequest,
    verdicts.ScanReply,
    verdicts.DecideRequest,
    verdicts.DecideReply,
    verdicts.ApprovalReply,
    ErrorReply,
)
_REFERENCE = "#/components/schemas/{name}"
_RUN = {
    "name": RUN_HEADER,
    "in": "header",
    "description": "Requests with the same run share placeholders, flow state and per-run caps.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 128},
}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}


@cache
def description() -> Json:
    """The OpenAPI document for the verdict routes."""
    scan = _operation("scan", "Run the content rules over a text.", verdicts.ScanReply, _RUN)
    decide = _operation(
        "decide", "Judge, count and log a tool call that you will run.", verdicts.DecideReply, _RUN
    )
    approval = _operation("approval", "See how your request stands.", verdicts.ApprovalReply, _ID)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Handrail gateway", "version": version("handrail")},
        "security": [{"agentKey": []}, {}],
        "paths": {
            "/v1/scan": {"post": scan | _takes(verdicts.ScanRequest)},
            "/v1/decide": {"post": decide | _takes(verdicts.DecideRequest)},
            "/v1/approvals/{id}": {"get": approval},
            "/healthz": _page("health", {"200": "The process answers."}),
            "/readyz": _page("readiness", {"200": "It can serve.", "503": "It cannot."}),
            "/metrics": _page("metrics", {"200": "Metrics for Prometheus."}),
        },
        "components": {
            "schemas": msgspec.json.schema_components(_TYPES, ref_template=_REFERENCE)[1],
            "securitySchemes": {"agentKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def _content(kind: Any) -> Json:
    schema = {"$ref": _REFERENCE.format(name=kind.__name__)}
    return {"content": {"application/json": {"schema": schema}}}


def _takes(kind: Any) -> Json:
    return {"requestBody": {"required": True, **_content(kind)}}


def _operation(name: str, summary: str, reply: Any, parameter: Json) -> Json:
    responses = {
        "200": {"description": "The answer, which may be no.", **_content(reply)},
        "default": {"description": "No answer could be given.", **_content(ErrorReply)},
    }
    return {
        "operationId": name,
        "summary": summary,
        "parameters": [parameter],
        "responses": responses,
    }


def _page(name: str, statuses: dict[str, str]) -> Json:
    responses = {status: {"description": meaning} for status, meaning in statuses.items()}
    return {"get": {"operationId": name, "security": [], "responses": responses}}
