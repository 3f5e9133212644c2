"""A worktree that is made from the files of a removed one is the same as a new one."""

import os
import subprocess

import pytest

from loopdeck.repo import candidates, spares
from loopdeck.repo.git import Git
from tests.support import commit, git

FILES = {".gitignore": "*.out\n", "top": "top\n", **{f"src/{name}": f"{name}\n" for name in "abcd"}, "old/x": "x\n"}
MESS = """
echo A >src/a; git update-index --assume-unchanged src/a; rm old/x; chmod 700 closed
mkdir -p src/.git src/node_modules/x; touch src/built.out src/node_modules/x/y
mkfifo src/pipe; chmod 500 src/node_modules
git update-ref refs/worktree/mine HEAD
"""


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setattr(spares, "MIN_FILES", 1)
    return spares.Spares(tmp_path / "lanes/.spares")


def opened(repo, pool, name, base):
    candidates.open_worktree(Git(repo), path := repo.parent / "lanes" / name, base, spares=pool)
    return path


def close(repo, pool, path):
    taken = candidates.take(Git(repo), path, git(path, "rev-parse", "HEAD"), f"refs/loopdeck/{path.name}")
    return candidates.close_worktree(Git(repo), path, [taken.commit], spares=pool)


def contents(path):
    found = (each for each in path.rglob("*") if each != path / ".git")
    files = {each.relative_to(path): (each.lstat().st_mode, each.is_file() and each.read_bytes()) for each in found}
    return files, git(path, "ls-files", "-v", "--stage"), git(path, "status", "--porcelain", "--ignored")


def test_a_reused_worktree_has_nothing_of_the_lane_before_and_only_what_differs_is_written(repo, pool):
    first = opened(repo, pool, "w1", commit(repo, {**FILES, "closed/y": "y\n"}))
    subprocess.run(MESS, shell=True, cwd=first, check=True)
    with (first / "src/c").open() as untouched:
        assert close(repo, pool, first) == "" and not first.exists()
        git(repo, "rm", "-q", "old/x")
        base = commit(repo, {"src/b": "landed\n", "new/z": "z\n"})
        second = opened(repo, pool, "w2", base)
        assert os.fstat(untouched.fileno()).st_ino == (second / "src/c").stat().st_ino
    assert contents(second) == contents(opened(repo, None, "new", base))
    assert git(second, "for-each-ref", "refs/worktree") == "" and len(git(repo, "worktree", "list").splitlines()) == 3


def test_files_are_written_anew_when_the_attributes_have_changed_or_the_spare_is_damaged(repo, pool):
    close(repo, pool, opened(repo, pool, "w1", commit(repo, FILES)))
    base = commit(repo, {".gitattributes": "src/* text eol=crlf\n"})
    second = opened(repo, pool, "w2", base)
    assert (second / "src/a").read_bytes() == b"a\r\n"
    close(repo, pool, second)
    (pool.folder / "w2/index").write_text("cut short")
    assert contents(opened(repo, pool, "w3", base)) == contents(opened(repo, None, "new", base))


def test_a_worktree_with_unsaved_work_or_with_a_process_inside_is_not_reused(repo, pool):
    base = commit(repo, FILES)
    edited, visited = opened(repo, pool, "w1", base), opened(repo, pool, "w2", base)
    (edited / "src/a").write_text("late work\n")
    kept = candidates.close_worktree(Git(repo), edited, [base], spares=pool)
    assert git(repo, "show", f"{kept}:src/a") == "late work"
    with subprocess.Popen(["cat"], cwd=visited / "src", stdin=subprocess.PIPE):
        close(repo, pool, visited)
    assert not list(pool.folder.glob("*/files"))


@pytest.mark.parametrize("write", [1, 2, 3])
@pytest.mark.parametrize("is_done", [False, True])
def test_a_crash_at_any_write_leaves_a_step_that_can_be_repeated(repo, pool, monkeypatch, write, is_done):
    first = opened(repo, pool, "w1", old := commit(repo, FILES))
    (first / "src/built.out").touch()
    base, real, writes = commit(repo, {"src/b": "landed\n"}), Git.write, []

    def crashing(*args, **options):
        writes.append(args)
        result = real(*args, **options) if is_done or len(writes) != write else None
        if len(writes) == write:
            raise KeyboardInterrupt
        return result

    def both():
        candidates.close_worktree(Git(repo), first, [old], spares=pool)
        return opened(repo, pool, "w2", base)

    monkeypatch.setattr(Git, "write", crashing)
    with pytest.raises(KeyboardInterrupt):
        both()
    assert contents(both()) == contents(opened(repo, None, "new", base))
    assert not first.exists() and len(git(repo, "worktree", "list").splitlines()) == 3


@pytest.mark.parametrize("change", ["git config core.autocrlf true", "echo '* eol=crlf' >.git/info/attributes"])
def test_files_are_written_anew_when_the_owner_has_changed_how_git_converts_them(repo, pool, change):
    close(repo, pool, opened(repo, pool, "w1", base := commit(repo, FILES)))
    subprocess.run(f"mkdir -p .git/info; {change}", shell=True, cwd=repo, check=True)
    assert (opened(repo, pool, "w2", base) / "src/a").read_bytes() == b"a\r\n"


def test_the_checkout_hook_is_the_one_in_the_owners_checkout_as_for_any_new_worktree(repo, pool):
    base = commit(repo, FILES)
    (hook := repo / "hooks.out/post-checkout").parent.mkdir()
    hook.write_text('#!/bin/sh\necho "$@" >hook.out\n')
    hook.chmod(0o755)
    git(repo, "config", "core.hooksPath", "hooks.out")
    said = (opened(repo, None, "new", base) / "hook.out").read_text()
    assert (opened(repo, pool, "w1", base) / "hook.out").read_text() == said
