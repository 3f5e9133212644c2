"""File names that are not UTF-8, in each place where a loop repeats a name."""

import os

from loopdeck.repo.git import Git
from tests.harness import deck_at
from tests.runner.loops import Watched, add_task, closeout, landed, running, write_charter
from tests.support import commit, worktrees_of

ODD, IN_SHELL = os.fsdecode(b"caf\xe9"), "\"$(printf 'caf\\351')\""


async def test_no_work_is_lost_in_a_conflict_over_an_odd_name(repo):
    commit(repo, {ODD: "base\n"})
    add_task(repo, 1, f"[[until {worktrees_of(repo)}/loop1-w2]][[write f1 1]][[run echo one >{IN_SHELL}]]")
    work = f"[[until {repo}/f1]][[write f2 2]][[run echo two >{IN_SHELL}]]"
    add_task(repo, 2, f"{work}[[next]][[run echo both >{IN_SHELL}]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.closed()
    assert landed(repo) == ["T-1", "T-2"] and (repo / ODD).read_text() == "both\n"


async def test_no_work_is_lost_when_an_odd_name_needs_the_owners_word_across_a_restart(repo):
    add_task(repo, 1, f"[[write f1 1]][[run ln -s /opt/menu {IN_SHELL}; touch {IN_SHELL}.log]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.item("needs your word")
    async with deck_at(repo) as deck:
        watched = Watched(deck)
        item = await watched.item("needs your word")
        assert "caf" in item.card.text and item.card.text.encode()
        await deck.answer(item.id, "3", "")
        await watched.closed()
    assert ODD in Git(repo).names("ls-tree", "-z", "--name-only", "main")
    assert "Allowed by the owner in T-1: caf" in closeout(repo)
