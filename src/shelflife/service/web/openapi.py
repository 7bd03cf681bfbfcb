"""The OpenAPI description, made from the routes, the message types and the active model's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from shelflife.model.explanation import MOST_REASONS
from shelflife.service.messages import Problem
from shelflife.service.registry import Served

_FIELD_TYPES: dict[str, dict[str, Any]] = {
    "number": {"type": ["number", "null"]},
    "date": {
        "type": ["string", "null"],
        "description": "An ISO 8601 date or time; on the training table's clock unless it has an offset.",
    },
    "category": {"type": ["string", "number", "boolean", "null"]},
}
_EMPTY_BODY = {"application/json": {"schema": {"type": "object", "maxProperties": 0}, "example": {}}}


@dataclass(frozen=True)
class Operation:
    """A route. Its handler's docstring is its summary; `reply` is a message type or a media type."""

    method: str
    path: str
    handler: Callable[..., Any]
    reply: Any
    body: Any = None
    refusals: tuple[int, ...] = ()
    status: int = 200

    @property
    def plain_path(self) -> str:
        return self.path.replace(":path}", "}").replace(":int}", "}")


def describe(operations: Sequence[Operation], served: Served, needs_token: bool) -> dict[str, Any]:
    kinds = [
        Problem,
        *(k for item in operations for k in (item.body, item.reply) if k and not isinstance(k, str)),
    ]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    components["Case"]["properties"]["features"] = {
        "type": "object",
        "properties": {name: _FIELD_TYPES[c.kind] for name, c in served.fields.items()},
        "additionalProperties": False,
    }

    def content(kind: Any) -> dict[str, Any]:
        return (
            {kind: {}}
            if isinstance(kind, str)
            else {"application/json": {"schema": schemas[kinds.index(kind)]}}
        )

    paths: dict[str, dict[str, Any]] = {}
    for item in operations:
        is_open = item.path == "/healthz"
        refusals = {*item.refusals, *((415,) if item.method == "POST" else ())}
        refusals |= {400, 413, 422} if item.body else set()
        refusals |= {403} if not needs_token else set() if is_open else {401}
        replies = {item.status: item.reply} | dict.fromkeys(sorted(refusals), Problem)
        entry: dict[str, Any] = {
            "operationId": item.handler.__name__,
            "summary": item.handler.__doc__,
            "responses": {
                str(code): {"description": HTTPStatus(code).phrase, "content": content(kind)}
                for code, kind in replies.items()
            },
        }
        if item.body:
            entry["requestBody"] = {"required": True, "content": content(item.body)}
        elif item.method == "POST":  # a generated client sends the Content-Type only with a body
            entry["requestBody"] = {"required": True, "content": _EMPTY_BODY}
        if "{id" in item.path:
            schema = {"type": "integer" if ":int}" in item.path else "string"}
            entry["parameters"] = [{"name": "id", "in": "path", "required": True, "schema": schema}]
        if item.path.startswith("/v1/decisions"):
            count = {"type": "integer", "minimum": 1, "maximum": MOST_REASONS}
            entry.setdefault("parameters", []).append({"name": "reasons", "in": "query", "schema": count})
        if needs_token and not is_open:
            entry["security"] = [{"token": []}]
        paths.setdefault(item.plain_path, {})[item.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "shelflife decision service", "version": version("shelflife")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
