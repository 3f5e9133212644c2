"""All that the owner writes on a task, and LOOP.md's advice, is in the first prompt."""

import pytest

from loopdeck.board.backlog import edit_task, read_board
from loopdeck.board.stages import TaskStage
from loopdeck.formats.brief import brief_for, render_brief, render_review_brief
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.model import task_versions as versions
from tests.board.boards import put

FULL = """\
---
id: PAN-4
title: word-title
status: To Do
assignee: [@word-assignee]
created_date: '2027-01-10 09:30'
due_date: word-due
labels: [word-label]
milestone: word-milestone
references:
  - 'https://example.test/word-reference#part'
documentation: [docs/word-documentation.md]
modified_files: [word-file.py]
estimate: {hours: word-mapping}
ordinal: 1000
---

## Description
word-description

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 word-criterion
  word-continued
<!-- AC:END -->

## Definition of Done
- [ ] #1 word-done

## Implementation Plan
word-plan

## Implementation Notes
word-note

## Comments
<!-- COMMENTS:BEGIN -->
author: word-author
---
word-comment
---
<!-- COMMENTS:END -->

## Final Summary
word-summary

## Risks
word-risk
"""
WORDS = [
    f"word-{name}"
    for name in (
        *("title", "assignee", "due", "label", "milestone", "reference", "documentation", "file", "mapping"),
        *("description", "criterion", "continued", "done", "plan", "note", "author", "comment", "summary", "risk"),
    )
]


def read(root, text=None):
    if text:
        put(root, text)
    (task,) = read_board(root).tasks
    return task


def test_no_work_is_lost_so_lane_and_reviewer_get_every_word_of_the_task_and_of_loop_md(tmp_path):
    (tmp_path / "LOOP.md").write_text(
        "gate: true\n\n## Credentials\nprivate\n\n"
        "## Known traps\n- trap one\n### More\n- trap two\n\n## Lane brief\nadvice\n"
    )
    brief = brief_for(read(tmp_path, FULL), "w1", read_loopmd(tmp_path))
    for prompt in (render_brief(brief), render_review_brief(brief, base="b", patch="p")):
        assert [word for word in (*WORDS, "#part", "trap one", "trap two", "advice") if word not in prompt] == []
        assert "private" not in prompt


@pytest.mark.parametrize("word", WORDS)
def test_done_is_measured_so_an_edit_anywhere_is_a_new_revision_of_the_same_task(tmp_path, word):
    before, after = read(tmp_path, FULL), read(tmp_path, FULL.replace(word, "changed"))
    assert versions.revision(before) != versions.revision(after)
    assert versions.origin(before) == versions.origin(after)


def test_loopdecks_own_status_notes_and_ticks_and_a_move_on_the_board_are_no_edit(tmp_path):
    before = read(tmp_path, FULL)
    read(tmp_path, FULL.replace("ordinal: 1000", "ordinal: 5\nupdated_date: '2027-02-01 10:00'"))
    for note in (
        "Parked by loop1 (evidence-later): why. Resume when ready.",
        "loop1 left it, as it could not start.",
        versions.landed_note("loop2", "a" * 40),
        versions.edited_note("loop2"),
        versions.gone_note("loop3", "a" * 40, "main"),
    ):
        edit_task(tmp_path, "PAN-4", status=TaskStage.PARKED, note=note, check=[1], add_labels=["parked"])
    assert versions.revision(read(tmp_path)) == versions.revision(before)
    assert versions.noted_landings(read(tmp_path)) == ["a" * 12]
