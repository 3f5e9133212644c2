"""Admission in a loop, a goal and a single agent's merge, on real git."""

from dataclasses import replace
from pathlib import Path

from tests.landing.test_three_roads import ended, single_agent
from tests.repo.test_admission import NOISE, TOKEN
from tests.runner.goal.goals import owning
from tests.runner.loops import (
    add_task,
    closeout,
    landed,
    run_through,
    running,
    script_standins,
    statuses,
    write_charter,
)
from tests.support import commit, git


def ever_on_main(repo, name):
    return bool(git(repo, "log", "--format=%h", "main", "--", name))


async def test_what_lands_in_a_loop_holds_a_secret_only_on_the_owners_word(repo, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    add_task(repo, 1, f"[[write f1 1]][[run cp {tmp_path}/token one.txt]][[write node_modules/a.js 1]]")
    add_task(repo, 2, f"[[write f2 1]][[run cp {tmp_path}/token two.txt]]")
    add_task(repo, 3, "[[write f3 1]][[write prod.env A=1]][[next]][[run rm prod.env]]")
    write_charter(repo)
    async with running(repo) as watched:
        first, second = await watched.item("T-1 needs your word"), await watched.item("T-2 needs your word")
        await watched.until(lambda: landed(repo) == ["T-3"])
        assert "one.txt is a file with a likely secret in line 1" in first.card.text
        assert not list((repo / "codex/loop1/w1").glob("*check*.log"))
        await watched.deck.answer(first.id, "1", "")
        await watched.deck.answer(second.id, "3", "")
        await watched.closed()
        said = watched.story()
    assert sorted(landed(repo)) == ["T-1", "T-2", "T-3"]
    assert [name for name in ("one.txt", "two.txt", "prod.env", "node_modules") if ever_on_main(repo, name)] == [
        "two.txt"
    ]
    assert "Left out in T-1: node_modules, one.txt" in closeout(repo)
    written = "".join(path.read_text() for path in (repo / "codex").rglob("*") if path.is_file())
    assert NOISE not in f"{first}{second}{said}{written}"


async def test_no_work_is_lost_to_gitignore_and_a_task_is_not_done_without_its_file(repo):
    commit(repo, {".gitignore": "*.csv\n", "make.sh": "echo kept >scratch.csv\n"})
    add_task(repo, 1, "[[write f1 1]][[write prices.csv 350]]")
    add_task(repo, 2, "[[write f2 1]][[run sh make.sh]]")
    add_task(repo, 3, "[[write f3 1]][[write stock.csv 1]][[next]][[run git add --force stock.csv]]")
    write_charter(repo, setup="touch seed.csv")
    await run_through(repo, overnight=True)
    assert sorted(landed(repo)) == ["T-2", "T-3"] and statuses(repo)["T-1"] != "Done"
    assert ever_on_main(repo, "stock.csv")
    told = closeout(repo)
    assert "prices.csv is a new file that git ignores" in told and "scratch.csv" in told and "seed.csv" not in told
    (ref,) = git(repo, "for-each-ref", "--format=%(refname)", "refs/loopdeck/kept/*-ignored").split()
    assert git(repo, "show", f"{ref}:scratch.csv") == "kept" and ref in told


async def test_done_is_measured_by_a_check_whose_script_a_lane_cannot_gut_unreviewed(repo, monkeypatch):
    script_standins(repo, monkeypatch, {"You are the reviewer": r"[[say VERDICT: FAIL\nmajor: ci/b.sh:1 gutted]]"})
    commit(repo, {"ci/a.sh": "sh ci/b.sh\n", "ci/b.sh": "exit 1\n"})
    add_task(repo, 1, "[[write ci/b.sh true]]", check="sh ci/a.sh")
    write_charter(repo)
    await run_through(repo)
    assert landed(repo) == []
    assert "changes the gate's set-up in ci/b.sh" in (repo / "codex/loop1/r1/brief.md").read_text()


async def test_what_lands_from_a_goal_holds_no_secret_even_in_the_agents_own_commits(repo):
    script = "[[write goal 1]][[write prod.env A=1]][[run git add -A && git commit -qm Work]]"
    async with owning(repo) as owner:
        await owner.goals.new(script, ["test -f goal"], provider="standin", yes=True)
        assert "prod.env is a likely secret" in (await owner.answer("needs your word", "1")).text
        assert "Left out: prod.env" in (await owner.answer("goal1: merge", "yes")).text
        await owner.over()
    assert ever_on_main(repo, "goal") and not ever_on_main(repo, "prod.env")


async def test_a_secret_that_a_lane_repeats_is_in_nothing_that_the_loop_writes(repo, monkeypatch):
    script_standins(repo, monkeypatch, {"Task 1": f"[[write f1 1]][[say I used {TOKEN}]]"})
    add_task(repo, 1, "Nothing more.")
    write_charter(repo)
    await run_through(repo)
    written = "".join(path.read_text() for path in (repo / "codex").rglob("*") if path.is_file())
    assert landed(repo) == ["T-1"] and "I used [hidden" in written and NOISE not in written


async def test_what_lands_from_a_single_agent_is_decided_on_its_card(repo):
    async with owning(repo) as owner:
        await single_agent(owner)
        worktree = Path(owner.deck.agents.view("fix").spec.cwd)
        (worktree / "prod.env").write_text("A=1\n")
        await owner.deck.merges.start(replace(await owner.deck.merges.plan("fix"), gate="true"))
        assert "prod.env is a likely secret" in (await owner.answer("Its work is not merged", "3")).text
        assert (await ended(owner)).outcome == "merged"
    assert ever_on_main(repo, "single") and not ever_on_main(repo, "prod.env")


async def test_what_lands_from_a_single_agent_holds_a_secret_only_on_the_owners_word(repo):
    async with owning(repo) as owner:
        await single_agent(owner)
        worktree = Path(owner.deck.agents.view("fix").spec.cwd)
        commit(worktree, {"prod.env": "A=1\n", "dev.env": "A=2\n", "debug.log": "x\n"})
        plan = replace(await owner.deck.merges.plan("fix"), gate="true")
        assert "prod.env is a likely secret" in plan.cautions and "lands without debug.log" in plan.cautions
        for word, said in (
            ({}, "prod.env"),
            ({"allow": ("dev.env",)}, "prod.env"),
            ({"allow": ("nil",)}, "nil is not"),
        ):
            await owner.deck.merges.start(replace(plan, **word))
            view = await ended(owner)
            assert view.outcome != "merged" and said in f"{view.said}{view.evidence}"
        await owner.deck.merges.start(replace(plan, allow=("dev.env",), leave_out=("prod.env",)))
        assert (await ended(owner)).outcome == "merged"
    arrived = [name for name in ("single", "dev.env", "prod.env", "debug.log") if ever_on_main(repo, name)]
    assert arrived == ["single", "dev.env"] and (worktree / "prod.env").exists()
