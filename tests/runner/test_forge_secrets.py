"""What a run keeps from agents' code, and from the forge."""

import threading
from types import SimpleNamespace

import pytest

from loopdeck.model.charter import Charter, Land, LoopFacts
from loopdeck.model.sandbox import Sandboxed
from loopdeck.repo.git import Git
from loopdeck.repo.target import find_target
from loopdeck.runner.pulls.host import branch_words
from loopdeck.runner.record import Run, RunRecord
from loopdeck.store.settings import Settings
from tests.support import git


@pytest.mark.parametrize(("land", "seen"), [(Land.PR, "[]"), (Land.LOCAL, "[owners]")])
def test_setup_in_a_lanes_worktree_gets_no_login_of_the_forge_where_one_is_used(repo, monkeypatch, land, seen):
    monkeypatch.setenv("GH_TOKEN", "owners")
    charter, target = Charter("loop1", 1, (), land=land), find_target(Git(repo), "main")
    record = RunRecord("loop1-a", charter, LoopFacts(), target, str(repo.parent))
    run = Run(record, SimpleNamespace(id="test", root=repo, state=repo.parent / "state"), Git(repo), Settings)
    run.worktree("w1").mkdir()
    assert seen in run.in_worktree('echo "[$GH_TOKEN]"', "w1", Sandboxed.SETUP, "setup.log", threading.Event()).tail


def test_a_branchs_name_holds_no_secret_or_local_path(repo, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "0a1b2c3d4e5f")
    git(repo, "remote", "add", "origin", "https://github.com/acme/shop")
    assert branch_words(Git(repo), "origin", "T-1", "Fix /home/alice/a.py") == "t-1-fix-a-py"
    assert branch_words(Git(repo), "origin", "T-1", "0a1b2c3d4e5f") == "t-1-hidden-a-likely"
    assert branch_words(Git(repo), "nowhere", "T-1", "0a1b2c3d4e5f") == "t-1"
