import pytest

from handrail.server.origins import OriginCheck, is_loopback

CHECKS = [
    OriginCheck(
        browsers, ["Rail.example:8443"], ["https://App.example:443/"] * (browsers != "none")
    )
    for browsers in ("none", "local", "own_pages")
]


@pytest.mark.parametrize(
    ("headers", "refused"),
    [
        ({}, [None] * 3),
        ({"host": "LOCALHOST.:80"}, [None] * 3),
        ({"host": "[::1]:80"}, [None] * 3),
        ({"host": "rail.example"}, [None] * 3),
        ({"host": "192.0.2.1"}, ["Host", "Host", None]),
        ({"host": ""}, ["Host"] * 3),
        ({"host": "page.example@localhost"}, ["Host"] * 3),
        ({"host": "localhost/.page.example"}, ["Host"] * 3),
        ({"host": "localhost:x"}, ["Host"] * 3),
        ({"host": "page.example", "origin": "http://page.example"}, ["Host"] * 3),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, ["Origin", None, None]),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, ["Origin"] * 3),
        ({"host": "rail.example", "origin": "https://rail.example"}, ["Origin", "Origin", None]),
        ({"origin": "https://app.example"}, ["Origin", None, None]),
        ({"origin": "http://app.example"}, ["Origin"] * 3),
        ({"origin": "null"}, ["Origin"] * 3),
        ({"origin": ""}, ["Origin"] * 3),
        ({"sec-fetch-site": "cross-site"}, ["Origin", None, None]),
    ],
)
def test_each_kind_of_server_refuses_the_right_header(headers, refused):
    assert [check.refused_header(headers) for check in CHECKS] == refused


def test_only_this_machine_is_loopback():
    assert all(map(is_loopback, ["localhost", "127.0.0.2", "::1", "::ffff:127.0.0.1"]))
    assert not any(
        map(is_loopback, ["", "0.0.0.0", "::", "localhost.example", "127.0.0.1.example"])
    )
