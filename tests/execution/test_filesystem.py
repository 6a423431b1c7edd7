import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from execution.test_executors import SECRET, action, failure
from handrail.errors import GuardError, ToolError
from handrail.execution import ExecutorRefusal, FilesystemExecutor, filesystem

VERBS = ["read", "write", "delete"]


@pytest.fixture
def root(tmp_path):
    for directory, text in ("work", "inside"), ("work-other", SECRET):
        (tmp_path / directory / "sub").mkdir(parents=True)
        (tmp_path / directory / "sub/file").write_text(text)
    return tmp_path / "work"


@pytest.fixture
def outside(root):
    yield root.with_name("work-other")
    assert (root.with_name("work-other") / "sub/file").read_text() == SECRET


def run(root, verb, path, content="new"):
    request = action(f"filesystem.{verb}", root, path=str(path), content=content)
    return FilesystemExecutor(root, max_bytes=20).execute(request)


def test_round_trip_keeps_newlines(root):
    text = "é\r\nb\rc\n\0"
    assert run(root, "write", "new", text) == {"bytes_written": 9}
    assert (root / "new").read_bytes() == text.encode()
    assert run(root, "read", root / "sub/../new") == text
    assert run(root, "delete", "./new") == {"deleted": True}
    assert os.listdir(root) == ["sub"]


def test_paths_start_from_the_working_directory_or_home(root, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    assert run(root, "read", "~/sub/file") == "inside"
    request = action("filesystem.read", root.parent, [root / "sub/file"], path="work/sub/file")
    assert FilesystemExecutor(root).execute(request) == "inside"


def test_the_root_may_have_a_linked_name(root):
    alias = root.with_name("alias")
    alias.symlink_to(root)
    assert run(alias, "read", alias / "sub/file") == "inside"


@pytest.mark.parametrize("verb", VERBS)
def test_refuses_all_but_plain_files_inside(root, outside, verb):
    (root / "soft").symlink_to(outside / "sub/file")
    (root / "door").symlink_to(root / "sub")
    (root / "dangling").symlink_to(outside / "absent")
    os.link(outside / "sub/file", root / "hard")
    os.mkfifo(root / "fifo")
    links = ["soft", "door/file", "door/../sub/file", "dangling", "hard"]
    escapes = ["../work-other/sub/file", outside / "sub/file", f"../{SECRET}"]
    for path in [*links, *escapes, "fifo", "sub", "new/", ".", "", "a\0", "\ud800"]:
        failure(ExecutorRefusal, "`path`", run, root, verb, path)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("swapped", ["sub", "sub/file"])
def test_a_link_swapped_in_mid_call_is_refused(root, outside, monkeypatch, verb, swapped):
    locate = filesystem.locate

    def locate_then_swap(*arguments):
        found = locate(*arguments)
        (root / swapped).rename(root / "moved")
        (root / swapped).symlink_to(outside / swapped)
        return found

    monkeypatch.setattr(filesystem, "locate", locate_then_swap)
    failure(ExecutorRefusal, "symbolic link", run, root, verb, "sub/file")


def test_only_the_file_that_the_policy_checked_is_used(root):
    request = action("filesystem.read", root, [root / "other"], path="sub/file")
    failure(ExecutorRefusal, "policy", FilesystemExecutor(root).execute, request)


def test_ordinary_failures(root):
    (root / "binary").write_bytes(b"\xff" + SECRET.encode())
    failure(ToolError, "UTF-8", run, root, "read", "binary")
    for verb in VERBS:
        failure(ToolError, "does not exist", run, root, verb, f"{SECRET}/file")
        failure(ToolError, "`path`", run, root, verb, SECRET * 100)


def test_limits_count_bytes(root):
    run(root, "write", "full", "é" * 10)
    assert run(root, "read", "full") == "é" * 10
    for content in "é" * 11, None, "\ud800":
        failure(ExecutorRefusal, "`content`", run, root, "write", "full", content)
    (root / "full").write_text("x" * 21)
    failure(GuardError, "larger", run, root, "read", "full")


@pytest.mark.parametrize(("mode", "kept"), [(0o600, 0o600), (0o775, 0o775), (0o4755, 0o755)])
def test_writes_keep_permissions(root, mode, kept):
    (root / "sub/file").chmod(mode)
    run(root, "write", "sub/file")
    assert (root / "sub/file").stat().st_mode & 0o7777 == kept


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write to any file")
def test_a_read_only_file_is_not_replaced(root):
    (root / "sub/file").chmod(0o444)
    failure(ToolError, "permission denied", run, root, "write", "sub/file")


def test_a_failed_write_leaves_nothing_behind(root, monkeypatch):
    def disk_full(descriptor):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", disk_full)
    failure(ToolError, "no space", run, root, "write", "sub/file")
    assert os.listdir(root / "sub") == ["file"]
    assert run(root, "read", "sub/file") == "inside"


def test_concurrent_writes_are_seen_whole(root):
    def write_then_read(content):
        run(root, "write", "shared", content)
        return run(root, "read", "shared")

    contents = [letter * 20 for letter in "abcd"] * 10
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_then_read, contents)) <= set(contents)
