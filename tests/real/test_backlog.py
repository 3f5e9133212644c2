"""The real Backlog.md CLI and loopdeck on one board."""

import json
import subprocess

from loopdeck.board.backlog import create_board, create_task, edit_task, read_board
from loopdeck.board.rewriting import as_written
from loopdeck.board.sources import task_source
from loopdeck.board.stages import TaskStage
from loopdeck.model.task import NewTask
from tests.board.boards import CONFIG, SAVED, TASK, add, make_board, put
from tests.board.test_rewrite import OLD_LAYOUT

TITLES = [
    "Import: it's #1 [really]",
    '- "quoted" & @ann',
    "null",
    "1.10",
    "Crème 日本語 $(touch x) `y`",
    "long " * 60 + "end",
]


def backlog(repo, *args):
    done = subprocess.run(["backlog", *args], cwd=repo, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def view(repo, task_id):
    return json.loads(backlog(repo, "task", "view", task_id, "--json"))["task"]


def test_the_cli_reads_a_board_that_loopdeck_made_and_counts_on_from_it(rig, repo):
    create_board(repo, 'The "shop"', "pan")
    for title in TITLES:
        create_task(repo, NewTask(title), key=title)
    new = NewTask("Child", "Why.\n## Acceptance Criteria", ("One", "Two"), "make x", ("a: b",), ("2",), "high", "1")
    child = create_task(repo, new)
    listed = json.loads(backlog(repo, "task", "list", "--json"))["tasks"]
    tasks = read_board(repo).tasks
    assert {row["id"]: (row["title"], row["isReady"]) for row in listed} == {t.id: (t.title, t.ready) for t in tasks}
    assert [task.title for task in tasks if not task.parent] == TITLES
    seen = view(repo, child.id)
    assert (seen["parentTaskId"], seen["dependencies"], seen["labels"]) == ("PAN-1", ["PAN-2"], ["a: b"])
    assert (seen["description"], seen["priority"]) == (child.description, "high")
    assert [item["text"] for item in seen["acceptanceCriteria"]] == ["One", "Two"]

    backlog(repo, "task", "create", "Theirs: " + "long " * 30, "--ac", "Three")
    backlog(repo, "task", "edit", child.id, "-s", "Parked", "--check-ac", "2", "--append-notes", "From the CLI.")
    board = read_board(repo)
    assert board.find("7").title.startswith("Theirs: long") and not board.problems
    edited = board.find(child.id)
    assert (edited.status, edited.notes, edited.check) == ("Parked", "From the CLI.", "make x")
    assert [item.checked for item in edited.criteria] == [False, True]
    assert create_task(repo, NewTask("Ours again")).id == "PAN-8"


def test_the_cli_reads_loopdecks_edits(rig, repo):
    make_board(repo, CONFIG + "remote_operations: false\n")
    put(repo, SAVED["bom"](TASK.replace("\n", "\r\n")))
    add(repo, 5, body="## Acceptance Criteria\n- [ ] a\n- [ ] b\n")
    add(repo, 6, body="## Acceptance Criteria\n- [ ] a\n- [ ] b\n\n## Notes\nOld.\n", labels="[x]")
    for task_id in ("PAN-4", "PAN-5", "PAN-6"):
        edit_task(
            repo, task_id, status=TaskStage.DONE, check=[2], note="Landed: a → b", add_labels=["verify:2027-02-01"]
        )
        seen = view(repo, task_id)
        assert (seen["status"], seen["labels"][-1]) == ("Done", "verify:2027-02-01")
        assert seen["acceptanceCriteria"][1]["checked"] and seen["implementationNotes"].endswith("Landed: a → b")


def test_the_cli_reads_the_owners_rewrites_and_order(rig, repo):
    make_board(repo, CONFIG + "remote_operations: false\n")
    put(repo, SAVED["crlf"](TASK))
    add(repo, 5, body=OLD_LAYOUT)
    add(repo, 6)
    backlog(repo, "task", "create", "Theirs: " + "long " * 30, "--ac", "Three", "-l", "x")
    source, ids = task_source(repo), ["PAN-7", "PAN-5", "PAN-6", "PAN-4"]
    add(repo, 3)
    for task_id, title in zip(ids, TITLES, strict=False):
        before = as_written(source.read().find(task_id))
        after = NewTask(title, "Why.\n\n## More\nText.", ("One", "Two"), "make x", ("a: b",), ("PAN-3",), "low")
        task, seen = source.rewrite(task_id, before, after), view(repo, task_id)
        assert (seen["title"], seen["description"], seen["priority"]) == (title, task.description, "low")
        assert (seen["labels"], seen["dependencies"]) == (["a: b"], ["PAN-3"])
        assert [item["text"] for item in seen["acceptanceCriteria"]] == ["One", "Two"]
    source.reorder(ids)
    assert sorted(ids, key=lambda task_id: view(repo, task_id)["ordinal"]) == ids
