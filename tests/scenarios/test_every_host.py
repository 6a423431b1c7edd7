"""One conversation through every host, on SQLite and PostgreSQL, under the recommended policy."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from itertools import cycle
from pathlib import Path

import pytest

from scenarios.hosts import HOSTS, write_policy
from scenarios.office import USERS
from scenarios.story import TURNS, Story


@pytest.fixture(params=["sqlite", "postgres"])
def state(request):
    return {"url": request.getfixturevalue("postgres_url")} if request.param == "postgres" else None


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param


@pytest.fixture
def story(host, state, provider, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "dummy-key")
    return Story(HOSTS[host], write_policy(HOSTS[host], state), provider)


def test_a_restart_between_every_two_turns(story):
    async def main():
        for turn in TURNS:
            async with story.worker() as worker:
                await story.play(worker, "ana", turn)

    asyncio.run(main())
    story.check()


def test_two_workers_taking_turns(story):
    async def main():
        async with story.worker() as first, story.worker() as second:
            for worker, turn in zip(cycle([first, second]), TURNS):
                await story.play(worker, "ana", turn)

    asyncio.run(main())
    story.check()


def test_two_users_at_once(story):
    # The model answers neither user until it has heard from both, so every turn overlaps.
    story.model.before_turn = threading.Barrier(len(USERS), timeout=30).wait

    async def main():
        async with story.worker() as worker:
            for turn in TURNS:
                await asyncio.gather(*(story.play(worker, user, turn) for user in USERS))

    asyncio.run(main())
    story.check()


class OtherProcess(subprocess.Popen):
    def __init__(self, *words):
        command = [sys.executable, "-m", "scenarios.hosts", *filter(None, words)]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    async def turn(self, user, prompt):
        self.stdin.write(json.dumps([user, prompt]).encode() + b"\n")
        self.stdin.flush()
        return json.loads(self.stdout.readline())


@pytest.mark.parametrize("host", ["session"])
def test_two_processes_taking_turns(story, host):
    async def main():
        async with story.worker() as here:
            await story.play(here, "ana", TURNS[0])
            with OtherProcess(host, story.url, story.policy) as there:
                for worker, turn in zip(cycle([there, here]), TURNS[1:]):
                    await story.play(worker, "ana", turn)

    asyncio.run(main())
    story.check()
