import os
import shutil

import pytest

from execution.test_executors import SECRET, action, failure
from handrail.execution import FilesystemExecutor, VerificationError, WorkspaceVerifier


@pytest.fixture
def root(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in "a", f"sub/{SECRET}":
        (tmp_path / name).write_text("old")
        os.utime(tmp_path / name, (0, 0))
    return tmp_path


def verify(root, verb, names, effect, content="new", **limits):
    paths = [root / name for name in names]
    request = action(f"filesystem.{verb}", root, paths, path=names[0], content=content)
    verifier = WorkspaceVerifier(root, **limits)
    before = verifier.before(request)
    verifier.after(request, before, effect(request))
    return True


@pytest.mark.parametrize("verb", ["read", "write", "delete"])
def test_accepts_the_filesystem_executor(root, verb):
    assert verify(root, verb, ["a"], FilesystemExecutor(root).execute)


def test_accepts_moves_new_parents_and_deleted_trees(root):
    assert verify(root, "write", ["a", "x/y/b"], lambda _: os.renames(root / "a", root / "x/y/b"))
    assert verify(root, "delete", ["sub"], lambda _: shutil.rmtree(root / "sub"))


@pytest.mark.parametrize(
    "stray",
    [
        lambda file: (file.write_text("odd"), os.utime(file, (0, 0))),
        lambda file: file.unlink(),
        lambda file: file.chmod(0o777),
        lambda file: file.with_name("extra").touch(),
        lambda file: file.with_name("extra").mkdir(),
    ],
)
def test_catches_other_changes(root, stray):
    def effect(_):
        (root / "a").write_text("new")
        stray(root / "sub" / SECRET)

    failure(VerificationError, "beyond", verify, root, "write", ["a"], effect)


def test_a_read_may_change_nothing(root):
    failure(
        VerificationError, "beyond", verify, root, "read", ["a"], lambda _: (root / "a").unlink()
    )


def test_a_write_must_happen(root):
    for name in "a", "absent":
        failure(VerificationError, "without writing", verify, root, "write", [name], id)
    assert verify(root, "write", ["a"], id, content="old")
    assert verify(root, "write", ["a"], lambda _: (root / "a").write_text("old"), content=None)
    assert verify(root, "write", ["a"], lambda _: (root / "a").write_text("oldnew"))


def test_a_write_elsewhere_is_stopped_beforehand(root):
    failure(VerificationError, "outside", verify, root / "sub", "write", [root / "a"], pytest.fail)


@pytest.mark.parametrize("make", [os.symlink, os.link, lambda _, name: os.mkfifo(name)])
def test_links_and_special_files_fail_after_and_before(root, make):
    for effect in lambda _: make(root / "a", root / "b"), pytest.fail:
        failure(VerificationError, "link", verify, root, "write", ["b"], effect)


def test_limits_are_exact(root):
    def within(**limits):
        return lambda: verify(root, "read", ["a"], id, **limits)

    assert within(max_files=2, max_bytes=6)()
    failure(VerificationError, "1 files", within(max_files=1))
    failure(VerificationError, "5 bytes", within(max_bytes=5))
    (root / "x/y").mkdir(parents=True)
    failure(VerificationError, "2 directories", within(max_files=2))


def test_a_vanished_workspace_fails(root):
    failure(VerificationError, "read", verify, root, "read", ["a"], lambda _: shutil.rmtree(root))
