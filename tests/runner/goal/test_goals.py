"""Goals on real git, with the stand-in agent."""

import json
import re
from pathlib import Path

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.runner.goal.goal_run import slug
from tests.runner.goal.goals import owning
from tests.runner.loops import configure, script_standins
from tests.support import commit, git, worktrees_of


async def begin(owner, text, *checks):
    return await owner.goals.new(text, checks, provider="standin", yes=True)


async def test_a_goal_goes_from_proposal_to_merge_and_leaves_the_owners_edit_alone(repo, monkeypatch):
    proposal = {"criteria": [{"text": "It greets", "command": "grep -q hi greeting"}, {"text": "It is polite"}]}
    work = "[[write greeting no]][[say Done.]][[next]][[write greeting hi]][[say It says hi.]]"
    script_standins(repo, monkeypatch, {"^Propose how": f"[[say {json.dumps(proposal)} ]]", "^Goal: ": work})
    start = git(repo, "rev-parse", "HEAD")
    (repo / "README.md").write_text("Mine\n")
    async with owning(repo) as owner:
        branch = (await owner.goals.new("Greet $(people)", provider="standin")).branch
        assert re.fullmatch("loop/greet-people-[0-9a-f]{6}", branch)
        assert "$ grep -q hi greeting" in (await owner.answer("confirm", "yes")).text
        assert "It says hi." in (await owner.answer("sign off", "yes")).text
        assert "+hi" in (await owner.item("merge into main")).card.diff
        assert (git(repo, "rev-parse", "HEAD"), git(repo, "rev-parse", branch)) == (start, start)
        await owner.answer("merge into main", "yes")
        goal = await owner.over()
        assert (goal.stage, goal.counts.turns, goal.counts.checks) == ("merged", 3, 2)
        assert (owner.deck.agents.views(), owner.deck.inbox()) == ([], [])
    assert git(repo, "log", "--format=%s", "--topo-order").split("\n") == [
        f"Merge branch '{branch}'",
        "Greet $(people)",
        "Start",
    ]
    assert ((repo / "greeting").read_text(), (repo / "README.md").read_text()) == ("hi\n", "Mine\n")
    assert git(repo, "status", "--porcelain") == "M README.md"
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert not list(worktrees_of(repo).glob("*"))


async def test_no_work_is_lost_when_two_goals_conflict_and_the_owners_file_is_in_the_way(repo):
    async with owning(repo) as owner:
        await begin(owner, "One [[write f one]]", "grep -q one f")
        second = await begin(owner, "Two [[write f two]][[next]][[write f one two]]", "grep -q two f")
        await owner.item("goal2: merge")
        (repo / "f").write_text("mine\n")
        await owner.answer("goal1: merge", "yes")
        assert "uncommitted edits are in the way: f" in (await owner.item("cannot merge yet")).card.text
        assert (repo / "f").read_text() == "mine\n"
        (repo / "f").unlink()
        await owner.answer("cannot merge yet", "yes")
        assert (await owner.over()).stage == "merged"

        merged = git(repo, "rev-parse", "HEAD")
        await owner.answer("goal2: merge", "yes")
        assert "conflicts with main in: f" in (await owner.item("goal2: cannot merge")).card.text
        assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (merged, "")
        assert not (repo / ".git/MERGE_HEAD").exists()
        assert git(repo, "show", f"{second.branch}:f") == "two"

        await owner.answer("goal2: cannot merge", "yes")
        assert "-one\n+one two" in (await owner.answer("goal2: merge", "yes")).diff
        assert (await owner.over("goal2")).stage == "merged"
    assert (repo / "f").read_text() == "one two\n"


async def test_what_lands_is_what_was_gated_and_a_goal_outlives_reboots(repo, tmp_path):
    seen = tmp_path / "seen"
    async with owning(repo) as owner:
        await begin(owner, f"[[write f 1]][[until {tmp_path}/go]][[write g 1]]", f"ls >{seen}; test -e g -a ! -e veto")
        await owner.until(lambda: list(worktrees_of(repo).glob("*/f")))
    (tmp_path / "go").touch()
    async with owning(repo) as owner:
        item = await owner.item("merge into main")
    vetoed = commit(repo, {"veto": ""})
    async with owning(repo) as owner:
        await owner.deck.answer(item.id, "yes")
        assert "not as merged into main" in (await owner.item("cannot merge")).card.text
        assert git(repo, "rev-parse", "HEAD") == vetoed
        git(repo, "mv", "veto", "theirs")
        git(repo, "commit", "-qm", "Lift the veto")
        await owner.answer("cannot merge", "3")
        assert (await owner.over()).stage == "merged"
    assert sorted(seen.read_text().split()) == git(repo, "ls-files").split() == ["README.md", "f", "g", "theirs"]


async def test_overnight_pause_and_emergency_stop_reach_goals_and_keep_their_work(repo):
    async with owning(repo) as owner:
        controls = owner.deck.loop
        with pytest.raises(Refusal, match="no goal"):
            await controls.pause()
        worktree = Path((await begin(owner, "[[write f 1]][[until never]]", "test -f f")).worktree)
        await owner.until((worktree / "f").exists)
        assert await controls.overnight(True) == ["goal1"] and owner.goals.view("goal1").overnight
        assert owner.deck.loop.next_night is None
        assert await controls.pause() == ["goal1"] and owner.goals.view("goal1").paused
        await controls.emergency_stop()
        assert (await owner.over()).stage == "stopped" and not owner.deck.agents.views()
    assert (worktree / "f").exists()


async def test_a_goal_is_committed_as_a_formatting_hook_leaves_it(repo):
    hook = repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngrep -q neat f || { echo neat >>f; exit 1; }\n")
    hook.chmod(0o755)
    async with owning(repo) as owner:
        await begin(owner, "[[write f 1]]", "test -f f")
        await owner.answer("merge into main", "yes")
        assert (await owner.over()).stage == "merged"
    assert (repo / "f").read_text() == "1\nneat\n" and git(repo, "for-each-ref", "refs/loopdeck") == ""


async def test_outside_git_a_goal_is_simply_done(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    async with owning(folder) as owner:
        await begin(owner, "[[say Done.]][[next]][[write f 1]]", "test -f f")
        goal = await owner.over()
        assert (goal.stage, goal.branch, goal.counts.checks, owner.deck.inbox()) == ("done", "", 2, [])
    assert [path.name for path in folder.iterdir()] == ["f"]


async def test_the_tools_give_a_verdict_and_the_token_cap_stops_the_agent(repo, home, tmp_path):
    configure(home, "[goal]\nmax_tokens = 500\n")
    async with owning(repo) as owner:
        await begin(owner, f"[[write f 1]][[until {tmp_path}/go]][[use 400 100]][[wait 600]]", "echo no g; test -f g")
        await owner.until(lambda: list(worktrees_of(repo).glob("*/f")))
        verdict = await owner.deck.tools.call("goal1-w1", "check_done", {"summary": "Done."})
        while verdict.startswith("WAIT"):
            verdict = await owner.deck.tools.call("goal1-w1", "get_next_action", {})
        assert verdict.startswith("CONTINUE")
        assert "\nno g" in verdict
        (tmp_path / "go").touch()
        assert "500 tokens" in (await owner.answer("stopped at a cap", "no")).text
        goal = await owner.over()
        assert (goal.stage, goal.counts.tokens, owner.deck.agents.views()) == ("stopped", 500, [])
    assert git(goal.worktree, "status", "--porcelain", "--branch") == f"## {goal.branch}\n?? f"


async def test_bad_input_is_refused_and_sets_no_goal(repo):
    async with owning(repo) as owner:
        for text, check, words in ((" ", "true", "Say what the goal is"), ("Do", " ", "A check is empty")):
            with pytest.raises(Refusal, match=words):
                await begin(owner, text, check)
        with pytest.raises(Refusal, match="nobody"):
            await owner.goals.new("Do", provider="nobody")
        git(repo, "checkout", "-q", "--detach")
        with pytest.raises(Refusal, match="HEAD is detached"):
            await begin(owner, "Do", "true")
        with pytest.raises(Refusal, match='No goal is named "goal1"'):
            await owner.goals.end("goal1")
        assert owner.goals.views() == []


def test_any_text_makes_a_branch_name():
    texts = ("--Fix the café's ../menu, and more words", "日本語", "x" * 99)
    assert [slug(text) for text in texts] == ["fix-the-cafe-s-menu", "goal", "x" * 32]
