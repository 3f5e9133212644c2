import shlex
import threading
from dataclasses import replace

import pytest

from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.repo import worktrees
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.git import Git
from loopdeck.repo.merging import Faulty, Merge
from loopdeck.runner.merge_plan import plan_merge
from tests.runner.loops import write_charter
from tests.support import commit, git


class Single:
    def __init__(self, repo, tmp_path):
        self.repo, self.state = repo, tmp_path / "state"
        self.tree = worktrees.for_agent(repo, "fix", repo / ".loopdeck/worktrees")
        self.path = self.tree.path
        self.spec = AgentSpec("fix", "standin", str(self.path), prompt="Add a", branch=self.tree.branch)
        (self.path / "a").write_text("1\n")

    def plan(self, last_gate=""):
        return plan_merge(Git(self.repo), self.spec, last_gate, "")

    def merge(self, gate, plan=None):
        checkouts = Checkouts(Git(self.repo), self.state, stop=threading.Event())
        return Merge(replace(plan or self.plan(), gate=gate), self.path, checkouts, self.state / "log", 60, str).run()

    def fails(self, gate, kind, words, plan=None):
        def everything():
            return [git(cwd, "status", "--porcelain=2", "--branch") for cwd in (self.repo, self.path)]

        before = everything()
        with pytest.raises(Refusal, match=words) as caught:
            self.merge(gate, plan)
        assert caught.type is kind and everything() == before
        return caught.value


@pytest.fixture
def single(repo, tmp_path):
    return Single(repo, tmp_path)


def test_what_lands_is_what_was_gated_also_when_the_target_moves_meanwhile(single, repo, tmp_path):
    commit(single.path, {"own": "x"}, "The agent's own commit")
    (repo / "README.md").write_text("The owner's edit\n")
    seen, main = shlex.quote(str(tmp_path / "seen")), shlex.quote(str(repo))
    moves = f"test -e {seen} || git -C {main} commit -q --allow-empty -m Meanwhile"
    landed = single.merge(f"{moves}; git rev-parse HEAD >>{seen}")
    first, second = (tmp_path / "seen").read_text().split()
    assert first != second == landed == git(repo, "rev-parse", "main")
    assert {"The agent's own commit", "Add a", "Meanwhile"} < set(git(repo, "log", "--format=%s").split("\n"))
    assert (repo / "README.md").read_text() == "The owner's edit\n"
    assert worktrees.is_merged(repo, single.tree)


def test_an_agent_that_goes_on_is_merged_again_without_conflict(single, repo):
    single.merge("true")
    with pytest.raises(Refusal, match="nothing that main lacks"):
        single.plan()
    (single.path / "a").write_text("2\n")
    single.merge("true")
    assert (repo / "a").read_text() == "2\n" and git(single.path, "status", "--porcelain") == ""


def test_done_is_measured_in_a_clean_checkout_and_a_red_gate_changes_nothing(single):
    (single.path / ".gitignore").write_text("secret\n")
    (single.path / "secret").touch()
    assert (
        "it is missing"
        in single.fails("test -e secret || { echo it is' 'missing; exit 3; }", Faulty, "status 3").evidence
    )
    single.fails("echo more >>a", Faulty, "changes tracked files: a")


def test_no_work_is_lost_to_a_conflict_or_under_the_owners_edits(single, repo):
    (repo / "a").write_text("mine\n")
    single.fails("true", Refusal, "uncommitted edits are in the way: a")
    commit(repo, {"a": "mine\n"})
    single.fails("true", Faulty, "conflicts with main in a")


def test_a_hook_can_refuse_and_files_that_were_not_seen_are_not_merged(single, repo):
    plan = single.plan()
    (single.path / "late").touch()
    single.fails("true", Refusal, "changed since you looked", plan)
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho not like this; exit 1\n")
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    assert single.fails("true", Faulty, "commit is refused").evidence == "not like this"


def test_the_gate_comes_from_the_owner_and_never_from_the_worktree(single, repo):
    (single.path / "Makefile").write_text("test:\n\ttrue\n")
    assert single.plan().gate == ""
    commit(repo, {"Makefile": "check:\n\ttrue\n"})
    assert single.plan().gate == "make check"
    assert single.plan("tox").gate == "tox"
    write_charter(repo, gate="./ci")
    assert (single.plan("tox").gate, single.plan("tox").source) == ("./ci", "the charter of loop1")


def test_the_owner_is_told_when_the_work_changes_the_gate_itself(single, repo):
    commit(single.path, {"ci.sh": "exit 0\n"})
    (single.path / "test_a.py").write_text("def test_a():\n    assert a()\n")
    assert "ci.sh" in single.plan("sh ci.sh").cautions
    assert single.plan("true").cautions == ""
