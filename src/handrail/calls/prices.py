"""What a model's tokens cost."""

from collections.abc import Iterable, Mapping

from handrail.calls.tool import first_match
from handrail.policy.operations import ModelPrice

_MILLION = 1_000_000
_FALLBACK = "*"


def model_cost(
    names: Iterable[str],
    provider: str,
    tokens: tuple[int, int, int, int],
    listed: Mapping[str, ModelPrice | str],
) -> float | None:
    """Dollars for input, output, cache-read and cache-written tokens; None if no name has a price.

    The policy's own prices come first, then published ones, then the policy's `*`.
    """
    named = {pattern: price for pattern, price in listed.items() if pattern != _FALLBACK}
    names = [name for name in names if name]
    prices = [
        *filter(None, (first_match(name, named) for name in names)),
        *names,
        listed.get(_FALLBACK),
    ]
    for price in prices:
        if isinstance(price, str) and isinstance(own := first_match(price, named), ModelPrice):
            price = own
        if isinstance(price, ModelPrice):
            return _own_cost(price, *tokens[:3])
        if price and (cost := _published_cost(price, provider, tokens)) is not None:
            return cost
    return None


def _own_cost(price: ModelPrice, read: int, written: int, cached: int) -> float:
    cached_rate = (
        price.input_per_mtok if price.cached_input_per_mtok is None else price.cached_input_per_mtok
    )
    total = (
        max(read - cached, 0) * price.input_per_mtok
        + cached * cached_rate
        + written * price.output_per_mtok
    )
    return round(total / _MILLION, 6)


def _published_cost(name: str, provider: str, tokens: tuple[int, int, int, int]) -> float | None:
    # The package's own table; it fetches nothing unless asked to.
    from genai_prices import Usage, calc_price

    read, written, cache_read, cache_written = tokens
    usage = Usage(
        input_tokens=max(read, cache_read + cache_written),
        output_tokens=written,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_written,
    )
    for provider_id in (provider, None):
        try:
            return round(float(calc_price(usage, name, provider_id=provider_id).total_price), 6)
        except LookupError:
            continue
    return None
