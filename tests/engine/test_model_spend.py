import asyncio
import gc
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import genai_prices.data
import openai
import pytest
from calling import attempt, code_of, finished, guard_with
from formats import Caller

from handrail import Guard, GuardDenied
from handrail.calls.prices import model_cost

PRICE = {"input_per_mtok": 100, "output_per_mtok": 500, "cached_input_per_mtok": 10}


def capped(usd=10, **models):
    return {"caps": {"per_run": {"spend_usd": usd}}, "spend": {"models": models}}


def spent(guard):
    return guard.default_session.counters.get("spend_usd", 0)


def test_a_call_is_settled_from_its_usage(caller):
    guard = guard_with(capped(m=PRICE))
    caller.script("Hello there")
    caller.ask(guard)
    assert spent(guard) == finished(guard)[0]["usd"] == 0.2


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_alias_costs_what_its_model_does(provider, is_streamed):
    caller, guard = (
        Caller(provider, "chat", is_streamed=is_streamed),
        guard_with(capped(**{"house-fast": "gpt-4.1-mini"})),
    )
    caller.script("Hi")
    caller.ask(guard, model="house-fast")
    assert spent(guard) == 0.00072
    assert not is_streamed or provider.last["stream_options"] == {"include_usage": True}
    assert all(part.choices for part in caller.received), (
        "the usage chunk that we asked for is ours"
    )


def test_an_unpriced_model_is_refused_unless_there_is_a_fallback(provider):
    caller = Caller(provider, "chat")
    with pytest.raises(GuardDenied, match=r"spend\.models"):
        caller.ask(guard_with(capped()), model="house-fast")
    assert provider.received == []
    for model, expected in (("house-fast", 0.2), ("gpt-4.1-mini", 0.00072)):
        guard = guard_with(capped(**{"*": PRICE}))
        caller.ask(guard, model=model)
        assert spent(guard) == expected


def test_cached_tokens_cost_less(provider):
    caller, guard = Caller(provider, "anthropic"), guard_with(capped(m=PRICE))
    caller.script("Hi")
    provider.reply["usage"] = {
        "input_tokens": 100,
        "cache_read_input_tokens": 900,
        "output_tokens": 0,
    }
    caller.ask(guard)
    assert spent(guard) == 0.019


def test_concurrent_calls_reserve_first_and_share_the_cap_with_tools(provider):
    guard, release = Guard(capped(1, m=PRICE)), threading.Event()
    client, whole = guard.wrap(provider.client()), provider.reply
    provider.reply = lambda _: release.wait(10) and whole
    refused = []

    def call(_):
        try:
            client.chat.completions.create(model="m", messages=[], max_tokens=590)
        except GuardDenied as error:
            refused.append(error.code)
            if len(refused) == 17:
                release.set()

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(call, range(20)))
    assert (refused, len(provider.received), spent(guard)) == (["CAP_EXCEEDED"] * 17, 3, 0.6)
    guard.spend(0.4, "other")
    assert code_of(attempt(guard, "buy_x")) == "CAP_EXCEEDED"


def test_an_abandoned_stream_is_charged_an_estimate_and_a_failed_call_nothing(provider):
    caller, guard = Caller(provider, "chat", is_streamed=True), guard_with(capped(m=PRICE))
    client = guard.wrap(provider.client(max_retries=0))
    caller.script("word " * 600)
    with caller.format.create(client, True, "x" * 3000) as stream:
        next(iter(stream))
    estimate = spent(guard)
    assert 0.1 < estimate < 0.7 and finished(guard)[0]["outcome"] == "cancelled"
    provider.status, provider.reply = 500, json.dumps({}).encode()
    with pytest.raises(openai.InternalServerError):
        caller.format.create(client, False, "Hi")
    assert spent(guard) == estimate


@pytest.mark.parametrize("way", ["closed", "dropped", "dropped-async"])
def test_a_stream_that_is_never_read_pays_for_its_request(provider, way):
    caller, guard = Caller(provider, "chat", is_streamed=True), guard_with(capped(m=PRICE))
    client = guard.wrap(caller.format.client(provider, way == "dropped-async"))
    caller.script("Hi")

    async def abandon():
        stream = caller.format.create(client, True, "x" * 3000)
        if way == "closed":
            stream.close()
        elif way == "dropped-async":
            stream = await stream
        del stream
        gc.collect()
        for _ in range(500):
            if finished(guard):
                return
            await asyncio.sleep(0.01)

    asyncio.run(abandon())
    assert 0.1 < spent(guard) < 0.11 and finished(guard)[0]["outcome"] == "cancelled"


def test_published_prices_agree_with_their_package_for_every_model():
    rng, compared = random.Random(1), 0
    for provider in genai_prices.data.providers:
        for model in provider.models if provider.id in ("openai", "anthropic", "google") else ():
            read = rng.choice([0, 1, 200_000, 200_001, 272_001, rng.randrange(10**6)])
            tokens = read, rng.randrange(9000), read // 3, read // 7
            kinds = "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"
            usage = genai_prices.Usage(**dict(zip(kinds, tokens, strict=True)))
            with suppress(LookupError):
                theirs = genai_prices.calc_price(usage, model.id, provider_id=provider.id)
                ours = model_cost([model.id], provider.id, tokens, {})
                assert ours == round(float(theirs.total_price), 6), model.id
                compared += 1
    assert compared > 50
