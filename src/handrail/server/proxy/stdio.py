"""Serves the one client that started this process."""

import asyncio
import os
import stat
import sys

from handrail.errors import GuardError
from handrail.policy.proxy import Upstream
from handrail.server.proxy.client import Client
from handrail.server.proxy.peer import on_stop_signal, spawn
from handrail.server.proxy.pipes import Pipes
from handrail.server.proxy.runs import Runs

_LAST_ANSWERS_S = 3


async def serve_stdio(runs: Runs, served: list[Upstream], agent: str) -> None:
    if not all(stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1)):
        raise GuardError(
            "INVALID_ARGUMENTS",
            "The proxy talks to its client over pipes, and its input or output is not one.",
            "Have an MCP client start it, or pass --http.",
        )
    await runs.standing(agent)
    pipes = await Pipes(runs.policy.proxy.max_message_bytes).connect(
        sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    )
    # Whatever else prints, such as a custom detector, must not land among the messages.
    os.dup2(2, 1)
    client = Client(runs, served, agent, pipes, is_local=True)
    peer = client.peer

    async def serve() -> None:
        await peer.run(pipes.messages(), client.request)
        if peer.serving:
            await asyncio.wait(peer.serving.values(), timeout=_LAST_ANSWERS_S)

    serving = spawn(serve())
    on_stop_signal(serving.cancel)
    await asyncio.wait([serving])
    await client.leave()
    await pipes.close()
