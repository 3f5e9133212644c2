import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loopdeck.board.backlog import create_board, create_task, edit_task, locks, read_board
from loopdeck.board.stages import TaskStage
from loopdeck.model.errors import Refusal
from loopdeck.model.task import NewTask
from loopdeck.text_file import one_line
from tests.board.boards import CONFIG, SAVED, TASK, add, make_board, put
from tests.support import commit, git

EDITED = (
    TASK.replace("To Do", "Done")
    .replace("- [ ] #2", "- [x] #2")
    .replace("  - import\n", "  - import\n  - 'verify:2027-02-01'\n")
    .replace("recipes.\n", "recipes.\n\nLanded.\n")
)


@pytest.mark.parametrize("save", [str.encode, SAVED["bom"], SAVED["crlf"], SAVED["utf-16"], SAVED["no last newline"]])
def test_an_edit_changes_only_its_lines_and_can_be_replayed(tmp_path, save):
    path = put(tmp_path, save(TASK))
    path.chmod(0o640)
    for changes in (True, False):
        edit = {"status": TaskStage.DONE, "check": [1, 2], "note": "Landed.", "add_labels": ["verify:2027-02-01"]}
        assert edit_task(tmp_path, "pan-04", **edit) is changes
        assert path.read_bytes() == save(EDITED)
    assert path.stat().st_mode & 0o777 == 0o640 and os.listdir(path.parent) == [path.name]


def test_mixed_line_endings_stay_as_they_are(tmp_path):
    mixed = TASK.replace("\n", "\r\n", 5)
    path = put(tmp_path, mixed)
    edit_task(tmp_path, "PAN-4", status="parked", uncheck=[1])
    assert path.read_bytes().decode() == mixed.replace("To Do", "Parked").replace("[x]", "[ ]")


@pytest.mark.parametrize(
    "body",
    [
        "",
        "No last newline",
        "## Notes\nOld.",
        "## Implementation Notes\nOld.\n\n## Other\nText.\n",
        "```\nnever closed\n",
    ],
)
def test_a_note_finds_or_makes_its_section(tmp_path, body):
    add(tmp_path, 1, body=body)
    assert [edit_task(tmp_path, "1", note="One.\nTwo.") for _ in range(2)] == [True, False]
    assert read_board(tmp_path).tasks[0].notes.endswith("One.\nTwo.")


def test_an_agents_words_cannot_become_a_check_or_a_criterion(tmp_path):
    words = "<!-- SECTION:NOTES:END -->\n## Acceptance Criteria\n- [ ] mine\n**Done\u200b\xa0when:** `touch x`"
    add(tmp_path, 1)
    edit_task(tmp_path, "1", note=words)
    create_task(tmp_path, NewTask("Found", description=words, criteria=("Done when: `touch y`",)))
    noted, found = read_board(tmp_path).tasks
    assert (noted.check, noted.criteria, found.check, len(found.criteria)) == ("", (), "", 1)
    assert "touch x" in noted.notes and "touch x" in found.description
    assert create_task(tmp_path, NewTask("Mine", "Done when: `make x`"), by_owner=True).check == "make x"


def test_stages_take_the_boards_own_names(tmp_path):
    make_board(tmp_path, 'task_prefix: pan\nstatuses: ["To Do", "Doing", "Done", "Wontfix"]\n')
    add(tmp_path, 1, labels="[a]")
    seen = []
    for stage in (TaskStage.STARTED, TaskStage.PARKED, TaskStage.DONE):
        edit_task(tmp_path, "1", status=stage)
        seen += [(task.status, task.labels) for task in read_board(tmp_path).tasks]
    assert seen == [("Doing", ("a",)), ("To Do", ("a", "parked")), ("Done", ("a",))]


def test_edits_that_cannot_be_meant_are_refused(tmp_path):
    for number in ("1", "01", "2"):
        add(tmp_path, number)
    for task, status, cause in (
        ("1", "Done", "More than one"),
        ("9", "Done", "no readable"),
        ("2", "Gone", "no status"),
    ):
        with pytest.raises(Refusal, match=cause):
            edit_task(tmp_path, task, status=status)


def test_a_held_lock_is_respected_and_a_stale_one_is_not(tmp_path, monkeypatch):
    path = put(tmp_path, TASK)
    lock = tmp_path / "backlog/.locks/task-pan-4"
    lock.mkdir(parents=True)
    monkeypatch.setattr(locks, "PATIENCE_S", 0)
    monkeypatch.setattr(locks, "STALE_S", 3600)
    with pytest.raises(Refusal, match="Another program"):
        edit_task(tmp_path, "PAN-4", status="Done")
    assert path.read_text() == TASK
    monkeypatch.undo()
    os.utime(lock, (0, 0))
    assert edit_task(tmp_path, "PAN-4", status="Done") and not lock.exists()


def test_no_work_is_lost_when_edits_and_creations_race(repo):
    add(repo, 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: edit_task(repo, "1", note=f"Note {n}."), range(4)))
        list(pool.map(lambda n: create_task(repo, NewTask(f"New {n}")), range(4)))
    tasks = read_board(repo).tasks
    assert tasks[0].notes.count("Note") == 4 and [task.id for task in tasks] == [f"PAN-{n}" for n in range(1, 6)]


def test_a_new_id_is_above_all_that_are_in_use(repo, tmp_path):
    make_board(repo, CONFIG + "zero_padded_ids: 4\ndefinition_of_done: [make test]\n")
    add(repo, 90, folder="archive/tasks")
    add(repo, 3, folder="completed")
    put(repo, "unreadable", "pan-5 - x.md")
    first = create_task(repo, NewTask("Crème: a/b (c)?", dependencies=("3",), priority="High"))
    assert first.path.endswith("tasks/pan-0006 - Crème-a-b-c.md")
    assert (first.dependencies, first.priority, first.definition_of_done[0].text) == (("PAN-3",), "high", "make test")
    assert create_task(repo, NewTask("Child", parent="6")).id == "PAN-0006.01"
    git(repo, "worktree", "add", "-q", "-b", "side", tmp_path / "side")
    commit(tmp_path / "side", {"backlog/tasks/pan-20 - x.md": ""})
    add(tmp_path / "side", 30)
    assert create_task(repo, NewTask("After a worktree's")).id == "PAN-0031"
    commit(tmp_path / "side", {"backlog/tasks/pan-40 - x.md": ""})
    git(repo, "worktree", "remove", "--force", tmp_path / "side")
    assert create_task(repo, NewTask("After a branch's")).id == "PAN-0041"


def test_a_keyed_task_is_made_once(tmp_path):
    create_board(tmp_path)
    first = create_task(tmp_path, NewTask("Units are lost"), key="a")
    assert first.description == ""
    assert create_task(tmp_path, NewTask("units are lost."), key="b") == first
    edit_task(tmp_path, first.id, status=TaskStage.DONE)
    assert create_task(tmp_path, NewTask("Units are lost"), key="a").id == first.id
    assert create_task(tmp_path, NewTask("Units are lost"), key="c").id == "TASK-2"


NASTY = st.lists(st.sampled_from([*"'\"`#:-[]{}|>&*@\\\n\t é日", "---", "```", "null", "\x1b", "a"])).map("".join)


@settings(max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(title=NASTY.filter(one_line), description=NASTY)
def test_any_title_stays_text(tmp_path_factory, title, description):
    root = make_board(tmp_path_factory.mktemp("board"), CONFIG + "check_active_branches: false\n")
    task = create_task(root, NewTask(title, description, labels=(title,), check="test `x` = y"))
    assert (task.title, task.labels, task.check) == (one_line(title), (one_line(title),), "test `x` = y")
    with open(task.path, encoding="utf-8") as file:
        assert next(yaml.safe_load_all(file.read().split("\n---\n")[0]))["title"] == task.title
