"""The board against git, after each thing that an owner can do to either."""

import pytest

from loopdeck.board.backlog import edit_task, read_board
from loopdeck.board.sources import task_source
from loopdeck.model.task_versions import landed_note, text_digest
from loopdeck.repo.git import Git
from loopdeck.repo.target import Target
from loopdeck.runner.landed import Landings
from tests.runner.loops import add_task, statuses
from tests.support import git


class Owner:
    def __init__(self, repo, is_old):
        self.repo, self.is_old = repo, is_old
        self.start_again()
        add_task(repo, 1)
        add_task(repo, 2, needs=[1])
        self.git("add", "backlog")
        self.git("commit", "-qm", "Plan")
        self.git("branch", "before")
        self.land("one\n")

    def start_again(self):
        """As a restart or the next loop does, with nothing remembered."""
        self.landings = Landings(Git(self.repo), Target("main"), task_source(self.repo))

    def git(self, *words):
        return git(self.repo, *words).strip()

    def write(self, name, text, message):
        (self.repo / name).write_text(text)
        self.git("add", name)
        self.git("commit", "-qm", message)

    def land(self, text):
        trailer = "" if self.is_old else f"\nTask-Text: {text_digest(read_board(self.repo).find('T-1'))}"
        self.write("f1", text, f"T-1: Task 1\n\nTask: T-1{trailer}")
        edit_task(self.repo, "T-1", status="Done", note=landed_note("loop1", self.git("rev-parse", "HEAD")))

    def compare(self):
        return self.landings.compare(read_board(self.repo))

    def sees(self):
        found = self.compare()
        assert bool(found.board.find("T-2").blockers) != found.board.find("T-1").done
        return "gone" if found.gone else "unmarked" if found.unmarked else found.board.find("T-1").status


@pytest.fixture(params=[False, True], ids=["today", "0.1.0"])
def owner(repo, request):
    made = Owner(repo, request.param)
    assert made.sees() == "Done"
    return made


@pytest.mark.parametrize(
    ("commands", "seen"),
    [
        (["stash"], "unmarked"),
        (["stash", "stash pop"], "Done"),
        (["stash", "switch before"], "unmarked"),
        (["switch before"], "Done"),
        (["reset --hard before"], "To Do"),
        (["reset before"], "gone"),
        (["revert --no-edit HEAD"], "gone"),
        (["revert --no-edit HEAD", "revert --no-edit HEAD"], "Done"),
        (["rm f1", "commit -m Out"], "gone"),
        (["reset --soft before", "commit -m Squashed"], "Done"),
        (["commit --amend --no-edit --allow-empty -s"], "Done"),
        (["commit --amend -m Reworded"], "Done"),
        (["rm f1", "commit --amend --no-edit --allow-empty"], "gone"),
        (["mv f1 f2", "commit -m Rename"], "Done"),
        (["rebase --autostash --force-rebase --signoff before"], "Done"),
        (["rebase --autostash --onto before main"], "gone"),
        (["stash", "rebase --force-rebase --signoff before"], "unmarked"),
        (["stash", "revert --no-edit HEAD"], "To Do"),
        (["revert --no-edit HEAD", "rebase --autostash --force-rebase --signoff before"], "gone"),
        (["checkout --detach before"], "Done"),
    ],
)
def test_done_is_measured_by_git(owner, commands, seen):
    for command in commands:
        owner.git(*command.split())
    assert owner.sees() == seen
    owner.start_again()
    assert owner.sees() == seen


def test_done_is_measured_so_a_revert_in_the_owners_own_words_counts_in_a_file_that_has_changed_since(owner):
    owner.write("f1", "top\n1\n2\n3\none\n", "More")
    owner.land("top\n1\n2\n3\none\ntwo\n")
    owner.write("f1", "first\ntop\n1\n2\n3\none\ntwo\n", "Yet more")
    assert owner.sees() == "Done"
    owner.write("f1", "first\ntop\n1\n2\n3\none\n", "That was a mistake")
    assert owner.sees() == "gone"
    owner.start_again()
    assert owner.sees() == "gone"


def test_done_is_measured_so_a_branch_with_an_earlier_text_of_a_landed_task_does_not_run_it(owner):
    add_task(owner.repo, 1, "Better words.")
    owner.git("commit", "-qam", "Reword")
    owner.git("rebase", "--onto", "before", "HEAD~1")
    owner.land("one\n")
    owner.git("commit", "-qam", "Update the board")
    owner.git("switch", "before")
    assert owner.sees() == "unmarked"


@pytest.mark.parametrize("is_amended", [False, True])
def test_done_is_measured_again_for_a_task_that_is_reopened_without_a_word(owner, is_amended):
    if is_amended:
        owner.git("commit", "--amend", "--no-edit", "-s")
    edit_task(owner.repo, "T-1", status="To Do")
    assert owner.sees() == "To Do"


def test_done_is_measured_so_a_new_task_with_an_old_id_has_not_landed(owner):
    add_task(owner.repo, 1, "Something else.")
    assert owner.sees() == "To Do"


def test_done_is_measured_so_only_a_commit_that_names_the_text_puts_done_back(owner):
    owner.git("checkout", ".")
    owner.landings.write_down(owner.compare(), "loop2")
    assert statuses(owner.repo)["T-1"] == ("To Do" if owner.is_old else "Done")


def test_no_work_is_lost_since_a_stashed_board_is_left_so_that_the_stash_applies(owner):
    owner.git("stash")
    owner.landings.write_down(owner.compare(), "loop2")
    owner.git("stash", "pop")
    assert owner.sees() == "Done"


def test_work_that_is_gone_is_told_until_the_board_says_so(owner):
    owner.git("revert", "--no-edit", "HEAD")
    owner.landings.write_down(owner.compare(), "loop2")
    assert owner.sees() == "Done" and "no longer on main" in read_board(owner.repo).find("T-1").notes
