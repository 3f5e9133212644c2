"""`loopdeck task`."""

from loopdeck.board.backlog import read_board
from loopdeck.board.listing import listing
from tests.board.boards import make_board
from tests.support import loopdeck


def test_a_task_is_added_changed_moved_and_found(repo):
    make_board(repo)

    def task(*args, check=True):
        done = loopdeck(repo, "task", *args, check=check)
        return done.stdout + done.stderr

    task("--title", "Parse fractions", "--criterion", "1/2 parses", "--check", "make a", "--label", "import")
    task("--title", "Round", "--priority", "high")
    assert "Done when: `make b`" in task("1", "--check", "make b", "--label", "")
    first = read_board(repo).find("1")
    assert (first.check, first.labels, first.criteria[0].text) == ("make b", (), "1/2 parses")
    assert "PAN-1 now has high priority" in task("1", "--before", "2")
    assert [row.task.id for row in listing(read_board(repo))] == ["PAN-1", "PAN-2"]
    assert task("--find", "PARSES 1/2") == "PAN-1  Parse fractions · To Do\n"
    assert "cannot depend on itself" in task("1", "--needs", "1", check=False)
    assert "Name a task" in task(check=False)
