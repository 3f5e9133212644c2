"""The owner rewrites and reorders tasks through the port."""

from dataclasses import replace

import pytest

from loopdeck.board.rewriting import as_written
from loopdeck.board.sources import task_source
from loopdeck.model.errors import Refusal
from tests.board.boards import SAVED, TASK, add, put

OLD_LAYOUT = """\
Words at the top.

## Description
Old words.

## Links
See the wiki.

## Acceptance Criteria
- [x] a
- [ ] Done when: `make a`

## Notes
A note.
"""


def rewrite(root, task_id, **changes):
    source = task_source(root)
    before = as_written(source.read().find(task_id))
    after = replace(before, **changes)
    task = source.rewrite(task_id, before, after)
    assert as_written(task) == after
    return task


@pytest.mark.parametrize("saved", ["bom", "crlf", "utf-16", "no last newline"])
def test_a_rewrite_changes_only_its_own_lines(tmp_path, saved):
    path = put(tmp_path, SAVED[saved](TASK))
    rewrite(tmp_path, "4", title="Fractions", criteria=('"1/2" parses', "New"), check="make x", priority="low")
    expected = TASK.replace("'Import: parse fractions'", "Fractions").replace('"1 1/2" parses', "New")
    assert path.read_bytes() == SAVED[saved](expected.replace("make test T=fractions", "make x").replace("high", "low"))


@pytest.mark.parametrize("body", ["", "Only words.\n", OLD_LAYOUT, TASK.split("---\n")[2]])
@pytest.mark.parametrize(
    "changes",
    [
        {"description": "New\n\nwords."},
        {"description": ""},
        {"check": "echo `date`"},
        {"check": ""},
        {"criteria": ("x", "y")},
        {"criteria": ()},
        {"labels": ("a: b", "c"), "dependencies": ("PAN-2",), "title": "it's #1"},
    ],
)
def test_each_field_can_be_rewritten_in_any_layout_and_the_others_stay(tmp_path, body, changes):
    add(tmp_path, 1, body=body)
    add(tmp_path, 2)
    notes = task_source(tmp_path).read().find("1").notes
    assert rewrite(tmp_path, "1", **changes).notes == notes


def test_an_edit_made_meanwhile_is_kept_or_named(tmp_path):
    put(tmp_path, TASK)
    source = task_source(tmp_path)
    before = as_written(source.read().find("4"))
    rewrite(tmp_path, "4", description="Theirs.")
    for _ in range(2):
        task = source.rewrite("4", before, replace(before, title="Mine"))
    assert (task.title, as_written(task).description) == ("Mine", "Theirs.")
    with pytest.raises(Refusal, match="changed the description of PAN-4"):
        source.rewrite("4", before, replace(before, description="Mine."))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"title": " "}, "needs a title"),
        ({"check": "a\nb"}, "one line"),
        ({"priority": "urgent"}, "high, medium, low"),
        ({"dependencies": ("9",)}, "no readable task 9"),
        ({"dependencies": ("1",)}, "itself"),
        ({"dependencies": ("3",)}, "PAN-3 waits for PAN-1"),
    ],
)
def test_a_bad_rewrite_is_refused_and_writes_nothing(tmp_path, changes, said):
    path = add(tmp_path, 1)
    add(tmp_path, 2, dependencies="[PAN-1]")
    add(tmp_path, 3, dependencies="[PAN-2]")
    before = path.read_bytes()
    with pytest.raises(Refusal, match=said):
        rewrite(tmp_path, "1", **changes)
    assert path.read_bytes() == before


def test_reordering_numbers_the_tasks_once_and_then_exchanges_their_places(tmp_path):
    paths = [add(tmp_path, number) for number in (1, 2, 3)]
    source = task_source(tmp_path)
    source.reorder(["3", "1", "2"])
    assert [task.ordinal for task in source.read().tasks] == [2000, 3000, 1000]
    untouched = paths[2].stat().st_ino
    source.reorder(["3", "2", "1"])
    assert [task.ordinal for task in source.read().tasks] == [3000, 2000, 1000]
    assert paths[2].stat().st_ino == untouched
