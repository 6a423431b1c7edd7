from concurrent.futures import ThreadPoolExecutor

from handrail.bounded import BoundedCache


def test_the_item_that_was_used_longest_ago_goes_first():
    cache = BoundedCache(3)
    for key in "abc":
        cache.put(key, key.upper())
    assert (cache.get("a"), cache.setdefault("b", "other"), cache.peek("c")) == ("A", "B", "C")
    assert cache.setdefault("d", "D") == "D"
    assert cache.items() == [("a", "A"), ("b", "B"), ("d", "D")]


def test_weight_is_given_back_when_an_item_is_replaced_or_removed():
    cache = BoundedCache(10)
    cache.put("a", "A", 9)
    cache.put("a", "A", 4)
    cache.put("b", "B", 6)
    assert (len(cache), cache.pop("b"), cache.pop("b")) == (2, "B", None)
    cache.put("c", "C", 6)
    cache.put("d", "D")
    assert [key for key, _ in cache.items()] == ["c", "d"]


def test_threads_keep_it_exactly_full():
    cache = BoundedCache(50)

    def churn(start):
        for number in range(start, start + 2000):
            cache.put(number % 97, number)
            cache.get(number % 89)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4)))
    assert len(cache) == 50
