import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.repo.git import Git
from loopdeck.store.settings import Settings
from loopdeck.workflows.merge_plan import plan_merge
from tests.harness import deck_at
from tests.runner.loops import write_charter
from tests.support import commit, eventually, git


class Single:
    def __init__(self, deck, repo):
        self.merges, self.repo = deck.merges, repo
        self.spec = deck.agents.view("fix").spec
        self.path = Path(self.spec.cwd)
        (self.path / "a").write_text("1\n")

    def plan(self, last_gate=""):
        return plan_merge(Git(self.repo), replace(self.spec, prompt="Add a"), last_gate, Settings())

    async def attempt(self, gate, plan=None):
        await self.merges.start(replace(plan or self.plan(), gate=gate))
        await eventually(lambda: not self.merges.is_running("fix"), self.merges.views, 120)
        return self.merges.views()[0]

    async def merge(self, gate):
        ended = await self.attempt(gate)
        assert ended.outcome == "merged", ended
        return ended.said

    async def fails(self, gate, outcome, words, plan=None):
        def everything():
            return [git(cwd, "status", "--porcelain=2", "--branch") for cwd in (self.repo, self.path)]

        before = everything()
        ended = await self.attempt(gate, plan)
        assert (ended.outcome, everything()) == (outcome, before) and re.search(words, ended.said), ended
        return ended


@pytest.fixture
async def single(repo):
    async with deck_at(repo) as deck:
        await deck.agents.new(name="fix", provider="standin", worktree=True)
        yield Single(deck, repo)


async def test_what_lands_is_what_was_gated_also_when_the_target_moves_meanwhile(single, repo, tmp_path):
    commit(single.path, {"own": "x"}, "The agent's own commit")
    (repo / "README.md").write_text("The owner's edit\n")
    seen, main = shlex.quote(str(tmp_path / "seen")), shlex.quote(str(repo))
    moves = f"test -e {seen} || (cd {main} && touch new && git add new && git commit -q -m Meanwhile)"
    landed = await single.merge(f"{moves}; git rev-parse HEAD >>{seen}")
    first, second = (tmp_path / "seen").read_text().split()
    assert first != second == git(repo, "rev-parse", "main") and second[:10] in landed
    assert {"The agent's own commit", "Add a", "Meanwhile"} < set(git(repo, "log", "--format=%s").split("\n"))
    assert (repo / "README.md").read_text() == "The owner's edit\n"
    assert git(repo, "log", f"main..{single.spec.branch}") == git(single.path, "status", "--porcelain") == ""
    await eventually(lambda: git(repo, "for-each-ref", "refs/loopdeck") == "")


async def test_a_tree_is_not_gated_again_when_the_target_moves_but_its_files_stay(single, repo, tmp_path):
    seen, main = shlex.quote(str(tmp_path / "seen")), shlex.quote(str(repo))
    moves = f"test -e {seen} || git -C {main} commit -q --allow-empty -m Meanwhile"
    await single.merge(f"{moves}; git rev-parse HEAD^{{tree}} >>{seen}")
    assert (tmp_path / "seen").read_text().split() == [git(repo, "rev-parse", "main^{tree}")]
    assert {"Add a", "Meanwhile"} < set(git(repo, "log", "--format=%s").split("\n"))


async def test_an_agent_that_goes_on_is_merged_again_without_conflict(single, repo):
    await single.merge("true")
    with pytest.raises(Refusal, match="nothing that main lacks"):
        single.plan()
    (single.path / "a").write_text("2\n")
    await single.merge("true")
    assert (repo / "a").read_text() == "2\n" and git(single.path, "status", "--porcelain") == ""


async def test_done_is_measured_in_a_clean_checkout_and_a_red_gate_changes_nothing(single):
    (single.path / ".gitignore").write_text("secret\n")
    (single.path / "secret").touch()
    assert (
        "it is missing"
        in (await single.fails("test -e secret || { echo it is' 'missing; exit 3; }", "faulty", "status 3")).evidence
    )
    await single.fails("echo more >>a", "faulty", "changes tracked files .a.")


async def test_no_work_is_lost_to_a_conflict_or_under_the_owners_edits(single, repo):
    (repo / "a").write_text("mine\n")
    await single.fails("true", "held", "uncommitted edits are in the way: a")
    commit(repo, {"a": "mine\n"})
    await single.fails("true", "faulty", "conflicts with main in a")


async def test_a_hook_can_refuse_and_files_that_were_not_seen_are_not_merged(single, repo):
    plan = single.plan()
    (single.path / "late").touch()
    await single.fails("true", "held", "changed since you looked", plan)
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho not like this; exit 1\n")
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    assert (await single.fails("true", "faulty", "commit is refused")).evidence == "not like this"


async def test_the_gate_comes_from_the_owner_and_never_from_the_worktree(single, repo):
    (single.path / "Makefile").write_text("test:\n\ttrue\n")
    assert single.plan().gate == ""
    commit(repo, {"Makefile": "check:\n\ttrue\n"})
    assert single.plan().gate == "make check"
    assert single.plan("tox").gate == "tox"
    write_charter(repo, gate="./ci")
    assert (single.plan("tox").gate, single.plan("tox").source) == ("./ci", "the charter of loop1")


async def test_the_owner_is_told_when_the_work_changes_the_gate_itself(single, repo):
    commit(single.path, {"ci.sh": "exit 0\n"})
    (single.path / "test_a.py").write_text("def test_a():\n    assert a()\n")
    assert "ci.sh" in single.plan("sh ci.sh").cautions
    assert single.plan("true").cautions == ""
