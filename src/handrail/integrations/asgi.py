"""A session for each request, or for each conversation, of any ASGI application."""

import hashlib
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from uuid import UUID

from handrail.guard.guard import Guard
from handrail.steps import arun, settle

Request = MutableMapping[str, Any]
"""The ASGI scope."""
Lookup = Callable[[Request], str | Awaitable[str | None] | None]
"""A function, sync or async, that finds an id in a request."""


class SessionMiddleware:
    """Runs each request in a session, which `user` and `conversation` name from its ASGI scope.

    A request for which either gives nothing has a session of its own. Add this middleware inside
    your authentication, so that `user` can see who is calling.
    """

    def __init__(
        self,
        app: Callable[..., Awaitable[None]],
        guard: Guard,
        *,
        agent_id: str | None = None,
        user: Lookup | None = None,
        conversation: Lookup | None = None,
    ) -> None:
        if (user is None) != (conversation is None):
            raise ValueError(
                "Give both user= and conversation=, or neither. With a conversation's id alone, "
                "whoever guessed it could have its placeholders restored."
            )
        self._app, self._guard, self._agent_id = app, guard, agent_id
        self._user, self._conversation = user, conversation

    async def __call__(self, scope: Request, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        with self._guard.new_session(self._agent_id, await self._run_id(scope)):
            await self._app(scope, receive, send)

    async def _run_id(self, request: Request) -> str | None:
        if not (self._user and self._conversation):
            return None
        user = await arun(settle(self._user(request)))
        conversation = await arun(settle(self._conversation(request))) if user else None
        if not conversation:
            return None
        if not all(isinstance(own, str | bytes | int | UUID) for own in (user, conversation)):
            # Two users' objects can print alike, and they would then share placeholders.
            raise TypeError("user= and conversation= must return an id, such as a string.")
        # A digest, because run ids go in the log and a user's name may be an address.
        return (
            f"web_{hashlib.sha256(ascii((str(user), str(conversation))).encode()).hexdigest()[:32]}"
        )
