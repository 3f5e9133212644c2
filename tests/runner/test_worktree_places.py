"""Where worktrees are, and what happens when they or the repository are deleted or moved."""

import os
import shutil
from dataclasses import replace

import pytest

from loopdeck.repo import candidates, spares, worktrees
from loopdeck.repo.git import Git
from loopdeck.repo.moved import relink
from loopdeck.store.paths import DeckPaths
from tests.harness import deck_at, paths_at
from tests.landing.test_three_roads import ended, single_agent
from tests.runner.goal.goals import owning
from tests.runner.loops import Watched, add_task, configure, landed, run_through, running, write_charter
from tests.support import commit, git, make_repo, worktrees_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("setting", ["", ".loopdeck/worktrees"])
async def test_no_work_is_lost_when_the_repository_is_moved_in_the_middle_of_a_loop(repo, home, tmp_path, setting):
    configure(home, f'worktrees = "{setting}"\n')
    add_task(repo, 1, f"[[write half 1]]{f'[[until {tmp_path}/go]]' * 2}[[run mv half f1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(((repo / setting if setting else worktrees_of(repo)) / "loop1-w1/half").exists)
        assert len(list(repo.rglob("README.md"))) == (2 if setting else 1)
    moved = repo.rename(tmp_path / "bazaar")
    (tmp_path / "go").touch()
    async with deck_at(moved) as deck:
        await Watched(deck).closed()
    assert landed(moved) == ["T-1"] and not repo.exists()
    assert list(worktrees.listed(Git(moved))) == [moved]


def test_a_moved_repository_keeps_its_deck_and_neither_a_copy_nor_a_new_clone_takes_it(repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(make_repo(tmp_path / "lib")), "lib")
    commit(repo, {"a": "a"})
    first, lane = paths_at(repo), worktrees_of(repo) / "w1"
    candidates.open_worktree(Git(repo), lane, "main")
    copy = shutil.copytree(repo, tmp_path / "copy")
    relink(copy, paths_at(copy).last_root())
    assert Git(lane).common_dir == repo / ".git"

    moved = paths_at(repo.rename(make_repo(tmp_path / "far/away") / "shop"))
    relink(moved.root, moved.last_root())
    moved.mark_root()
    (lane / "lib/README.md").write_text("changed")
    assert git(lane, "status", "--porcelain") == "M lib"
    assert len({first.id, DeckPaths.find(copy).id, paths_at(make_repo(repo)).id}) == 3
    assert DeckPaths.find(lane).id == first.id


def test_a_worktree_of_0_1_0_works_after_a_move_that_no_deck_saw(repo, tmp_path):
    candidates.open_worktree(Git(repo), repo / ".loopdeck/worktrees/w1", "main")
    moved = repo.rename(tmp_path / "bazaar")
    relink(moved, None)
    assert moved / ".loopdeck/worktrees/w1" in worktrees.listed(Git(moved))
    assert git(moved / ".loopdeck/worktrees/w1", "status", "--porcelain") == ""


async def test_no_work_is_lost_from_the_worktree_of_an_earlier_clone_at_the_same_path(repo):
    home = worktrees_of(repo)
    candidates.open_worktree(Git(repo), home / "loop1-w1", "main")
    (home / "loop1-w1/precious").touch()
    shutil.rmtree(repo)
    add_task(make_repo(repo), 1, "[[write f1 1]][[run printf x >\"$(printf 'caf\\351')\"]]")
    write_charter(repo)
    await run_through(repo)
    assert landed(repo) == ["T-1"] and len(list(home.glob("loop1-w1-old-*/precious"))) == 1
    assert (repo / os.fsdecode(b"caf\xe9")).exists() and not (repo / "precious").exists()


@pytest.mark.parametrize("written_again", [False, True])
async def test_no_work_is_lost_and_the_task_lands_when_a_lanes_worktree_is_deleted(repo, tmp_path, written_again):
    lane = worktrees_of(repo) / "loop1-w1"
    add_task(repo, 1, f"[[write began 1]][[until {tmp_path}/go]][[run test -e README.md && touch f1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until((lane / "began").exists)
        shutil.rmtree(lane)
        if written_again:
            lane.mkdir()
            (lane / "late").touch()
        (tmp_path / "go").touch()
        await watched.closed()
        assert "is gone" in watched.story()
    assert landed(repo) == ["T-1"] and (repo / "late").exists() == written_again


async def test_no_work_is_lost_by_a_goal_or_a_single_agent_when_the_repository_is_moved(repo, tmp_path):
    async with owning(repo) as owner:
        await single_agent(owner)
        await owner.goals.new("[[write f 1]]", ["test -e f"], provider="standin", yes=True)
        await owner.item("goal1: merge")
    moved = repo.rename(tmp_path / "bazaar")
    async with owning(moved) as owner:
        await owner.answer("goal1: merge", "yes")
        assert (await owner.over()).stage == "merged"
        await owner.deck.merges.start(replace(await owner.deck.merges.plan("fix"), gate="true"))
        assert (await ended(owner)).outcome == "merged"
    assert (moved / "f").exists() and (moved / "single").exists() and not repo.exists()


async def test_a_lane_whose_files_are_reused_starts_clean_and_set_up_and_no_spare_outlasts_the_loop(repo, monkeypatch):
    monkeypatch.setattr(spares, "MIN_FILES", 1)
    commit(repo, {".gitignore": "*.out\n", "src/a": "a\n"})
    add_task(repo, 1, "[[write src/left.out x]][[write f1 1]]")
    add_task(repo, 2, "[[run ls src >f2]]", labels=["needs-owner"])
    add_task(repo, 3, f"[[until {repo}/f2]][[write f3 3]]")
    write_charter(repo, setup="touch src/made.out")
    async with running(repo) as watched:
        await watched.until(lambda: list(worktrees_of(repo).glob(".spares/*/files")))
        add_task(repo, 2, "[[run ls src >f2]]")
        await watched.closed()
    assert git(repo, "show", "main:f2").split() == ["a", "made.out"]
    assert list(worktrees_of(repo).iterdir()) == []
