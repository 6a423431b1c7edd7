import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from samples import EMAIL, INJECTION, KEY, PEM

from handrail.tooling import scan_files

TEXT = f"first line\né😀 mail {EMAIL} and {KEY}\n\x1b[2J{INJECTION}\n"


def places(result):
    return [
        (f["category"], f["line"], f["column"]) for f in json.loads(result.stdout)[0]["findings"]
    ]


def test_findings_are_placed_and_shown_without_their_values(cli):
    Path("a.txt").write_text(TEXT)
    result = cli("scan", "a.txt")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[0].startswith(
        f"a.txt:2:9: pii.email  é😀 mail {'•' * len(EMAIL)} and •"
    )
    assert not any(text in result.stdout for text in (EMAIL, KEY[:9], "\x1b"))
    assert EMAIL in cli("scan", "a.txt", "--reveal").stdout


@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_line_ends_and_a_bom_change_nothing_and_are_kept(cli, start, ending):
    data = f"{start}{EMAIL}{ending}é {KEY}{ending}".encode()
    assert places(cli("scan", "--json", stdin=data)) == [
        ("pii.email", 1, 1),
        ("secret.openai_key", 2, 3),
    ]
    assert (
        cli("scan", "--redact", stdin=data).stdout_bytes
        == f"{start}[EMAIL_1]{ending}é [REDACTED_OPENAI_KEY_1]{ending}".encode()
    )


def test_a_long_text_gives_the_same_findings_in_pieces(cli, monkeypatch):
    text = f"{TEXT}{PEM}\nphone:\n467 3395 " * 30
    whole = cli("scan", "--json", "--redact", stdin=text).stdout
    monkeypatch.setattr(scan_files, "_PIECE_CHARACTERS", 97)
    assert cli("scan", "--json", "--redact", stdin=text).stdout == whole


def test_exit_codes_and_unreadable_files(cli):
    Path("clean.txt").write_text("Nothing here.")
    Path("wide.txt").write_text(EMAIL, encoding="utf-16")
    assert [cli("scan", "clean.txt").exit_code, cli("scan", stdin="").exit_code] == [0, 0]
    result = cli("scan", "wide.txt", "absent.txt", ".", "-", stdin=EMAIL)
    assert result.exit_code == 2 and "<stdin>:1:1" in result.stdout
    assert all(
        text in result.stderr for text in ("Save it as UTF-8", "No such file", "Is a directory")
    )


def test_the_policy_in_this_folder_is_used(cli):
    Path("handrail.yaml").write_text(
        "content:\n  rules: [{id: c, action: log, detectors: [{kind: keywords, words: [heron]}]}]\n"
    )
    assert places(cli("scan", "--json", stdin=f"Heron {EMAIL}")) == [("keywords.keywords", 1, 1)]


def test_a_terminal_gets_colour_and_a_progress_bar():
    Path("long.txt").write_text("plain words here\n" * 200_000 + EMAIL)
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8"}
    with subprocess.Popen(
        [sys.executable, "-m", "handrail", "scan", "long.txt"],
        stdout=theirs,
        stderr=theirs,
        env=environment,
    ):
        os.close(theirs)
        shown = b""
        while b"1 finding" not in shown:
            shown += os.read(ours, 65536)
    os.close(ours)
    assert b"Scanning" in shown and b"long.txt:200001:1: \x1b[33mpii.email" in shown
