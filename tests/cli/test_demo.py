from provider import streamed

from handrail.tooling.demo.scripted_model import next_message


def test_the_demo(cli, tmp_path):
    result = cli("demo")
    assert result.exit_code == 0
    expected = (
        "scripted",
        "[EMAIL_1]",
        "ana.souza@example.com",
        "cut_",
        "Flow control held the call",
        "blocked",
        "faked",
        "halted",
        "The cap on emails",
        "Approved by",
        "verified",
        "broken",
    )
    assert [word for word in expected if word not in result.stdout] == []
    assert "collector" not in result.stdout and list(tmp_path.iterdir()) == []


def test_the_demo_on_another_model_sends_it_nothing_personal(cli, provider):
    def reply(body):
        message = next_message(body["messages"])
        return streamed(message.get("content") or "", message.get("tool_calls", ()))

    provider.reply = reply
    result = cli("demo", "--base-url", provider.url, "--model", "mine")
    assert (result.exit_code, provider.last["model"], "scripted" in result.stdout) == (
        0,
        "mine",
        False,
    )
    assert not any(
        text in provider.everything
        for text in ("ana.souza", "4111", "538-41", "Plum7", "collector")
    )
    provider.status, provider.reply = 404, {}
    assert "--base-url" in cli("demo", "--base-url", provider.url, "--model", "mine").stderr
