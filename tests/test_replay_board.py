"""The board that the benchmark's replay makes of a history."""

import pytest

from loopdeck.board.backlog import read_board
from tests.bench.replay import board, history, sample
from tests.support import git


@pytest.fixture
def generated(tmp_path):
    sample.make(tmp_path / "sample")
    git(tmp_path, "clone", "-q", "sample", "check")
    return tmp_path / "sample", history.commits(tmp_path / "sample", "10")


def test_a_task_needs_another_only_if_its_diff_or_the_gate_does(generated, tmp_path):
    repo, line = generated
    changes = history.changes(repo, line)
    needs = board.dependencies(changes, line[0], board.Checkout(tmp_path / "check", "", sample.GATE))
    board.commit_board(repo, changes, needs)
    blocked = {task.id: task.blockers for task in read_board(repo).tasks if task.blockers}
    assert (len(changes), blocked) == (6, {"TASK-4": ("TASK-1",), "TASK-5": ("TASK-2",)})
    assert history.commits(repo, f"{line[2]}..{line[4]}") == line[2:5]


def test_a_commit_on_which_the_gate_fails_is_named(generated, tmp_path):
    repo, line = generated
    checkout = board.Checkout(tmp_path / "check", "", "test ! -e pantry/names.py")
    with pytest.raises(SystemExit, match="Tidy the names"):
        board.dependencies(history.changes(repo, line), line[0], checkout)
