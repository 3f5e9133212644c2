"""Sandboxed loops in repositories that are laid out in the less common ways."""

import shutil

import pytest

from tests.runner.loops import add_task, landed, run_through, write_charter
from tests.sandbox.helpers import needs_bubblewrap
from tests.sandbox.test_lanes import asks_for, kept
from tests.support import commit, git

pytestmark = [pytest.mark.slow, needs_bubblewrap]

WORK = "echo 1 >f1 && git add -A && git commit -qm Work && git log -p >/dev/null && git log -1 --format=%s >subject"


def cloned(repo, *options):
    source = str(repo) if "--shared" in options else repo.as_uri()
    git(repo.parent, "clone", "-q", *options, source, "copy")
    return repo.parent / "copy"


def worktree_of_bare(repo, home):
    git(repo.parent, "clone", "-q", "--bare", str(repo), "bare.git")
    git(repo.parent / "bare.git", "worktree", "add", "-q", "../copy", "main")
    return repo.parent / "copy"


def linked_state(repo, home):
    (repo.parent / "disk").mkdir()
    (home / ".local").symlink_to(repo.parent / "disk")
    return repo


def linked_hooks(repo, home):
    commit(repo, {"hooks/pre-commit": "#!/bin/sh\ntest -f README.md\n"})
    (repo / "hooks/pre-commit").chmod(0o755)
    git(repo, "commit", "-qam", "Make it run")
    shutil.rmtree(repo / ".git/hooks")
    (repo / ".git/hooks").symlink_to("../hooks")
    return repo


LAYOUTS = {
    "worktree of a bare repository": worktree_of_bare,
    "state behind a link": linked_state,
    "hooks behind a link": linked_hooks,
    "borrowed objects": lambda repo, _: cloned(repo, "--shared"),
    "shallow": lambda repo, _: cloned(repo, "--depth=1"),
    "git folder elsewhere": lambda repo, _: cloned(repo, "--separate-git-dir=elsewhere.git"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_a_lane_commits_and_its_work_lands(repo, home, layout):
    commit(repo, {"README.md": "# Shop, again\n"})
    repo = LAYOUTS[layout](repo, home)
    add_task(repo, 1, asks_for(WORK))
    write_charter(repo, sandbox="yes")
    said = await run_through(repo, overnight=True)
    assert landed(repo) == ["T-1"] and "run in a sandbox" in said
    assert (repo / "subject").read_text() == "Work\n"


async def test_no_work_is_lost_from_a_lanes_tag(repo):
    tag = "echo tagged >idea && git add -A && git commit -qm Idea && git tag try && git switch -qd main"
    add_task(repo, 1, asks_for(tag, "touch f1"))
    write_charter(repo, sandbox="yes")
    await run_through(repo, overnight=True)
    assert "+tagged" in git(repo, "log", "-p", "--format=", *kept(repo), "--")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
async def test_no_work_is_lost_from_files_in_lfs(repo):
    git(repo, "lfs", "install", "--local")
    commit(repo, {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old\n"})
    stash = "echo stashed >old.bin && git stash -q"
    add_task(repo, 1, asks_for(stash, "cp old.bin f1 && echo new >new.bin && git add -A && git commit -qm New"))
    write_charter(repo, sandbox="yes")
    await run_through(repo, overnight=True)
    assert [(repo / name).read_text() for name in ("f1", "old.bin", "new.bin")] == ["old\n", "old\n", "new\n"]
    assert "stashed" in [git(repo, "cat-file", "--filters", f"{ref}:old.bin") for ref in kept(repo)]
