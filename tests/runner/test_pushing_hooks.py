"""A repository whose hooks push whatever they are run on."""

import threading

import pytest

from loopdeck.workflows.prepare import finish
from tests.repo.test_landing import hook
from tests.runner.loops import add_remote, add_task, configure, landed, run_through
from tests.support import commit, git
from tests.workflows.prepare.test_prepare import survey

HOOKS = ("post-commit", "post-checkout", "post-merge", "post-rewrite", "post-index-change", "reference-transaction")


@pytest.mark.parametrize("settings", ["", "[sandbox]\noff = true\n"], ids=["default", "no sandbox"])
async def test_what_lands_is_what_was_gated_so_no_hook_publishes_anything_else(repo, home, settings):
    configure(home, settings)
    remote = add_remote(repo)
    add_task(repo, 1)
    add_task(repo, 2, "[[write f2 2]][[write broken 1]][[run git add -A; git commit -m Mine]]")
    push = "git -c core.hooksPath=/dev/null push -q origin HEAD:refs/heads/at-$(git rev-parse HEAD)"
    for name in HOOKS:
        hook(repo, name, f"{push} 2>/dev/null; true")
    finish(survey(repo), {"gate": "test ! -e broken"}, say=lambda step: None, stop=threading.Event())
    await run_through(repo)
    assert landed(repo) == ["T-1"]
    assert set(git(remote, "rev-list", "--all").split()) <= set(git(repo, "rev-list", "main").split())
    owners = commit(repo, {"a": "a"})
    assert owners in git(remote, "rev-list", "--all"), "the hooks do not push at all"
