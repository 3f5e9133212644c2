"""A loop, a goal and a single agent's merge in one deck, on real git."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.runner.goal.goals import owning
from tests.runner.loops import add_task, configure, write_charter
from tests.sandbox.helpers import needs_bubblewrap
from tests.support import commit, git


async def single_agent(owner, name="fix", file="single"):
    await owner.deck.agents.new(name=name, provider="standin", worktree=True)
    Path(owner.deck.agents.view(name).spec.cwd, file).write_text("1\n")
    return await owner.deck.merges.plan(name)


async def ended(owner, name="fix"):
    await owner.until(lambda: not owner.deck.merges.is_running(name))
    return (await owner.deck.merges.progress(name))[0]


@pytest.mark.parametrize("reboot", [False, True])
async def test_what_lands_is_what_was_gated_when_a_loop_a_goal_and_a_merge_want_the_target_at_once(
    repo, home, tmp_path, reboot
):
    gated, go = tmp_path / "gated", tmp_path / "go"
    script = f"until test -e {go}; do sleep 0.05; done; git rev-parse HEAD >>{gated}"
    start = commit(repo, {"gate.sh": script})
    configure(home, "[loop]\ngates_at_once = 3\n")
    add_task(repo, 1)
    write_charter(repo, gate="sh gate.sh", lane_gate="true")
    async with owning(repo) as owner:
        queue = owner.deck._services.landing
        await owner.goals.new("[[write goal 1]]", ["test -f goal"], provider="standin", yes=True)
        await owner.item("goal1: merge")
        await owner.deck.merges.start(await single_agent(owner))
        await owner.until(lambda: queue.now().landing)
        await owner.deck.loop.run()
        await owner.until(lambda: queue.now().waiting)
        assert "$ sh gate.sh" in (await owner.answer("goal1: merge", "yes")).text
        await owner.until(lambda: queue.now().waiting == ("loop1", "goal1"))
        assert (queue.now().landing, git(repo, "rev-parse", "main")) == (("the merge of fix",), start)
        if not reboot:
            go.touch()
            await owner.over()
    go.touch()
    async with owning(repo) as owner:
        await owner.over()
        await owner.until(lambda: owner.deck.loop.finished)
    moves = git(repo, "reflog", "--format=%H", "main").split()[2::-1]
    assert gated.read_text().split() == moves
    added = [git(repo, "diff", "--name-only", f"{move}^", move) for move in moves]
    assert added == ["single", "f1", "goal"]


@pytest.mark.parametrize("source", ["the settings", "LOOP.md", "the charter of loop1"])
async def test_what_lands_is_what_was_gated_by_the_repositorys_gate_whatever_the_owner_says(repo, home, source):
    if source == "the settings":
        configure(home, 'gate = "test ! -e bad"\n')
    elif source == "LOOP.md":
        commit(repo, {"LOOP.md": "# LOOP\n\ngate: test ! -e bad\n"})
    else:
        write_charter(repo, gate="test -e made -a ! -e bad", setup="touch made")
    start = git(repo, "rev-parse", "main")
    async with owning(repo) as owner:
        await owner.goals.new("[[write bad 1]]", ["test -f bad"], provider="standin", yes=True)
        assert f"the gate from {source}" in (await owner.answer("goal1: merge", "yes")).text
        assert "fails the repository's tests" in (await owner.item("goal1: cannot merge")).card.text
        await owner.deck.merges.start(replace(await single_agent(owner, file="bad"), gate="true"))
        assert (await ended(owner)).outcome == "faulty"
        assert git(repo, "rev-parse", "main") == start
        await owner.goals.new("[[write good 1]]", ["test -f good"], provider="standin", yes=True)
        await owner.answer("goal2: merge", "yes")
        assert (await owner.over("goal2")).stage == "merged"


async def test_a_goals_card_says_when_no_gate_is_known_and_comes_again_when_one_appears(repo, home):
    async with owning(repo) as owner:
        await owner.goals.new("[[write f 1]]", ["test -f f"], provider="standin", yes=True)
        item = await owner.item("goal1: merge")
        assert "nothing was tested but these criteria" in item.card.text
        configure(home, 'gate = "test -f README.md"\n')
        await owner.deck.answer(item.id, "yes")
        assert "$ test -f README.md" in (await owner.answer("goal1: merge", "yes")).text
        assert (await owner.over()).stage == "merged"


@needs_bubblewrap
async def test_the_gate_of_a_goal_and_of_a_merge_runs_in_the_last_charters_sandbox(repo):
    write_charter(repo, gate=f"! touch {repo}/outside", sandbox="yes")
    async with owning(repo) as owner:
        await owner.goals.new("[[write f 1]]", ["test -f f"], provider="standin", yes=True)
        await owner.answer("goal1: merge", "yes")
        assert (await owner.over()).stage == "merged"
        await owner.deck.merges.start(await single_agent(owner))
        assert (await ended(owner)).outcome == "merged"
    assert not (repo / "outside").exists()
