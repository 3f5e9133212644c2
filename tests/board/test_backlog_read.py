import json
import os

import pytest

from loopdeck.board.backlog import find_board, read, read_board
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Criterion
from tests.board.boards import CONFIG, SAVED, TASK, add, make_board, put, write
from tests.support import loopdeck


def only(root, content):
    put(root, content)
    board = read_board(root)
    assert not board.problems
    [task] = board.tasks
    return task


def test_a_task_is_read_whole(tmp_path):
    task = only(tmp_path, TASK)
    assert (task.id, task.title, task.status, task.priority) == ("PAN-4", "Import: parse fractions", "To Do", "high")
    assert (task.labels, task.dependencies, task.ordinal) == (("import",), ("PAN-2",), 4000)
    assert task.criteria == (Criterion('"1/2" parses', True), Criterion('"1 1/2" parses'))
    assert task.definition_of_done == (Criterion("make test"),)
    assert task.description == "Mixed numbers lose their fraction.\n\nDone when: `make test T=fractions`"
    assert (task.check, task.notes) == ("make test T=fractions", "Seen in the bread recipes.")


@pytest.mark.parametrize("how", SAVED)
def test_how_a_file_was_saved_makes_no_difference(tmp_path, how):
    assert only(tmp_path, SAVED[how](TASK)) == only(tmp_path, TASK)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("'Import: parse fractions'", "Import: parse fractions"),
        ("'Import: parse fractions'", ">-\n  Import: parse\n  fractions"),
        ("'Import: parse fractions'", '"Import: parse fractions"  # a comment'),
        ("id: PAN-4", "ID : pan-4"),
        ("id: PAN-4", "id: 4"),
        ("status: To Do", " Status:   to  do"),
        ("status: To Do", "status: To Do\nstatus: To Do"),
        ("priority: high", "priority:High."),
        ("labels:\n  - import", "labels: import"),
        ("labels:\n  - import", "labels: [ import ]"),
        ("labels:\n  - import", "labels:\n- 'import'"),
        ("labels:\n  - import", "labels:\n\t- import # why"),
        ("dependencies:\n  - PAN-2", "dependencies: pan-2"),
        ("dependencies:\n  - PAN-2", "dependencies: [\n  2,\n]"),
        ("assignee:\n  - '@ann'", "assignee: [@ann]"),
        ("- [x] #1", "* [X]"),
        ("<!-- AC:BEGIN -->\n", ""),
    ],
)
def test_hand_edits_read_as_the_clean_file(tmp_path, clean, typed):
    assert only(tmp_path, TASK.replace(clean, typed)) == only(tmp_path, TASK)


@pytest.mark.parametrize("title", ["Fix bug #12", "[WIP] tidy", '"Quick" wins', "yes", "1.10", "*bold* & @ann"])
def test_an_unquoted_title_stays_text(tmp_path, title):
    assert only(tmp_path, TASK.replace("'Import: parse fractions'", title)).title == title


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("# A title\n", "line 1: there is no front matter"),
        ("---\nid: PAN-4\n", "line 1: the front matter that opens here is never closed"),
        ("---\nid: PAN-4\n---\n", "no `title`"),
        (TASK.replace("PAN-4", "../x"), "line 2: `id` is not an id"),
        (TASK.replace("fractions'", "fractions"), "line 3: `title` has a quote"),
        (TASK.replace("ordinal", "status: Done\nordinal"), "line 13: `status` is also on line 4"),
        (TASK.replace("status:", "<<<<<<< HEAD\nstatus:"), "line 4: expected `key: value`"),
        (TASK.replace("labels:\n  - import", "labels: [a, b"), "line 8: `labels` is not a valid list"),
        (TASK.replace("labels:\n  - import", "labels: " + "[" * 10_000 + "]" * 10_000), "line 8: `labels`"),
        (TASK.replace("labels:\n  - import", "labels: [a, [b]]"), "line 8: `labels` holds a nested list"),
        (TASK.replace("Mixed", "Mixé").encode("latin-1"), "line 20: this is not UTF-8"),
        (TASK + "x" * 1024 * 1024, "larger than the limit of 1,024 KB"),
    ],
    ids=lambda value: value[:30] if len(value) < 60 else "file",
)
def test_a_file_that_cannot_be_read_is_named_and_stops_nothing(tmp_path, content, cause):
    put(tmp_path, content)
    add(tmp_path, 5)
    board = read_board(tmp_path)
    assert [task.id for task in board.tasks] == ["PAN-5"]
    [problem] = board.problems
    assert problem.path == "backlog/tasks/pan-4 - x.md" and cause in problem.message


def test_odd_directory_entries_are_problems_and_other_files_are_not(tmp_path):
    tasks = put(tmp_path, TASK, "PAN-4 - capitals.md").parent
    os.mkfifo(tasks / "pan-5.md")
    (tasks / "pan-6.md").symlink_to("gone")
    put(tmp_path, "# About", "readme.md")
    put(tmp_path, TASK, "epics/pan-7.md")
    names = [os.path.basename(problem.path) for problem in read_board(tmp_path).problems]
    assert names == ["PAN-4 - capitals.md", "pan-5.md", "pan-6.md"]


def test_a_broken_config_is_a_problem_with_its_line(tmp_path):
    make_board(tmp_path, CONFIG + "zero_padded_ids: wide\n")
    assert "line 4: `zero_padded_ids` must be a whole number" in read_board(tmp_path).problems[0].message


def test_readiness(tmp_path):
    add(tmp_path, 1, "Done")
    add(tmp_path, 2, "To Do", folder="completed")
    add(tmp_path, 3, "In Progress", dependencies="[pan-001, 2]")
    add(tmp_path, 4, dependencies="[PAN-3]")
    add(tmp_path, 5, dependencies="[PAN-99]")
    add(tmp_path, "6", "Done")
    add(tmp_path, "06", "Done")
    add(tmp_path, 7, dependencies="[PAN-6]")
    add(tmp_path, "1.10", "Done")
    add(tmp_path, 8, dependencies="[1.10]")
    board = read_board(tmp_path)
    assert [task.id for task in board.tasks if task.ready] == ["PAN-3", "PAN-8"]
    assert board.find("3").dependencies == ("PAN-1", "PAN-2")
    assert ["duplicate" in problem.message for problem in board.problems] == [True, True]


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("- [ ] #1 **Done when:** `make x` passes", "make x"),
        ("done when: `` test `id -u` = 0 ``.", "test `id -u` = 0"),
        ("Done when: `a || b`\nDone when: `c`", "(a || b) && (c)"),
        ("Done when: `parse()` returns None", ""),
        ("Done when: it feels right", ""),
        ("```\nDone when: `an example`\n```", ""),
    ],
)
def test_the_check(tmp_path, body, check):
    add(tmp_path, 1, body=body)
    assert read_board(tmp_path).tasks[0].check == check


def test_an_older_file_is_read_by_its_headings(tmp_path):
    body = (
        "## Description\nWhy.\n## Steps\nOne.\n## Acceptance Criteria (Optional)\n- [ ] a\n  - [ ] detail\n## Notes\nN."
    )
    add(tmp_path, 1, body=body)
    [task] = read_board(tmp_path).tasks
    assert (task.description, task.criteria, task.notes) == ("Why.\n\n## Steps\nOne.", (Criterion("a"),), "N.")


def test_an_unchanged_file_is_not_parsed_again_and_a_changed_one_is(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "_SETTLED_NS", -(10**10))
    add(tmp_path, 1)
    add(tmp_path, 2)
    before = read_board(tmp_path).tasks
    add(tmp_path, 2, "Parked")
    after = read_board(tmp_path).tasks
    assert after[0] is before[0] and after[1].status == "Parked"


def test_where_a_board_is_found(tmp_path):
    write(tmp_path / "backlog/__init__.py", "")
    with pytest.raises(Refusal, match="no Backlog"):
        read_board(tmp_path)
    write(tmp_path / ".backlog/config.yaml", CONFIG)
    assert find_board(tmp_path) == tmp_path / ".backlog"
    write(tmp_path / "backlog.config.yml", CONFIG + "backlog_directory: plan/work\n")
    assert find_board(tmp_path) == tmp_path / "plan/work"
    write(tmp_path / "backlog.config.yml", CONFIG + "backlog_directory: ../work\n")
    with pytest.raises(Refusal, match=r"yml:4: .*inside the project"):
        find_board(tmp_path)


def test_the_board_command(repo):
    put(repo, TASK)
    add(repo, 2, "Done", title='"Red \\e[31m"')
    put(repo, "", "pan-9.md")
    found = json.loads(loopdeck(repo / "backlog", "board", "--json").stdout)
    assert found["tasks"][1] == {
        "id": "PAN-4",
        "title": "Import: parse fractions",
        "status": "To Do",
        "priority": "high",
        "labels": ["import"],
        "dependencies": ["PAN-2"],
        "ready": True,
    }
    assert found["problems"] == [{"path": "backlog/tasks/pan-9.md", "message": "the file is empty."}]
    plain = loopdeck(repo, "board").stdout
    assert "PAN-4  Import: parse fractions · high" in plain and "pan-9.md" in plain and "\x1b" not in plain
