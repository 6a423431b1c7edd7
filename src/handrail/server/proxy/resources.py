"""The resources of all upstreams. They keep their URIs, so the proxy remembers who has which."""

import secrets
from contextlib import suppress

from mcp.shared.exceptions import MCPError
from mcp.shared.uri_template import UriTemplate
from mcp_types import INVALID_PARAMS

from handrail.bounded import BoundedCache
from handrail.errors import GuardrailTripwireError
from handrail.server.proxy.caller import Caller
from handrail.server.proxy.catalog import Survey
from handrail.server.proxy.protocol import Json, objects_at
from handrail.server.proxy.upstream import Upstream

NOT_FOUND = -32002
"""The stateless revision uses INVALID_PARAMS instead."""
_LISTS = {
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
}
_MOST_CURSORS = 1000
_MOST_URIS = 200_000


class Resources:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._owners = {
            name: BoundedCache[str, Upstream](_MOST_URIS) for _, name in _LISTS.values()
        }
        self._cursors = BoundedCache[tuple[str, str], dict[Upstream, Json]](_MOST_CURSORS)

    async def page(self, method: str, caller: Caller, params: Json) -> Json:
        """One page from each upstream that has any left."""
        (key, named_by), survey = _LISTS[method], self._survey
        wanted: dict[Upstream, Json] = {upstream: {} for upstream in survey.in_scope}
        if cursor := params.get("cursor"):
            if not (continued := self._cursors.get((method, cursor))):
                raise MCPError(INVALID_PARAMS, "The cursor is unknown. List from the start.")
            wanted = continued

        async def fetch(upstream: Upstream) -> Json:
            await upstream.ready()
            return (
                await upstream.request(method, wanted[upstream])
                if upstream.offers("resources")
                else {}
            )

        items, remaining = [], {}
        for upstream, page in (await survey.each(wanted, fetch, "resources")).items():
            for item in await survey.clean(upstream, objects_at(page, key, named_by)):
                self._owners[named_by].setdefault(item[named_by], upstream)
                with suppress(GuardrailTripwireError):
                    items.append(await caller.run.show(method, item))
                    caller.run.note_uris([item], items[-1:])
            if page.get("nextCursor"):
                remaining[upstream] = {"cursor": page["nextCursor"]}
        if not remaining:
            return {key: items}
        self._cursors.put((method, cursor := secrets.token_hex(8)), remaining)
        return {key: items, "nextCursor": cursor}

    def note_links(self, upstream: Upstream, result: Json) -> None:
        for link in objects_at(result, "content", "uri"):
            self._owners["uri"].setdefault(link["uri"], upstream)

    def is_listed(self, uri: str) -> bool:
        return self._owners["uri"].get(uri) is not None

    async def owner(self, uri: str) -> Upstream:
        """Upstreams are not simply tried in turn, which would tell each what the others hold."""
        survey = self._survey
        if found := self._known_owner(uri):
            return found
        serving = [u for u in survey.in_scope if u.offers("resources") or not u.greeting]
        if len(serving) == 1:
            return serving[0]

        async def learn(upstream: Upstream) -> None:
            for method, (key, named_by) in _LISTS.items():
                with suppress(MCPError):
                    for item in await upstream.list_all(method, key, named_by):
                        self._owners[named_by].setdefault(item[named_by], upstream)

        await survey.each(serving, learn)
        if found := self._known_owner(uri):
            return found
        raise MCPError(NOT_FOUND, "No upstream lists that resource.", {"uri": uri})

    def _known_owner(self, uri: str) -> Upstream | None:
        templates = self._owners["uriTemplate"]
        if found := self._owners["uri"].get(uri) or templates.peek(uri):
            return found
        for template, upstream in templates.items():
            with suppress(ValueError):
                if UriTemplate.parse(template).match(uri) is not None:
                    return upstream
        return None
