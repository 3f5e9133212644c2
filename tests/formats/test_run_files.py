from dataclasses import replace

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.formats import rundir
from loopdeck.formats.brief import brief_for, render_brief, render_lane_rules, render_review_brief
from loopdeck.formats.closeout import is_closeout, read_closeout, render_closeout
from loopdeck.formats.launch import parse_ending, read_launch, render_launch
from loopdeck.formats.returns import parse_findings, parse_question, parse_return, parse_verdict, render_return
from loopdeck.model.charter import Charter, LoopFacts
from loopdeck.model.errors import Refusal
from loopdeck.model.runfiles import (
    Closeout,
    DecisionRow,
    LandedRow,
    LaneReturn,
    LaneRow,
    ParkedRow,
    QuestionRow,
    QueueFile,
    ReviewFinding,
    RootTurnEnding,
    TaskRow,
)
from tests.board.boards import TASK, put, write


def test_a_brief_holds_the_task_as_written(tmp_path):
    put(tmp_path, TASK.replace("Import: parse", "Import · parse"))
    brief = brief_for(read_board(tmp_path).tasks[0], "w1", others=("store.py (w2)",), rules="/p/LANE.md")
    lines = render_brief(brief).splitlines()
    assert lines[:2] == [
        "Lane: w1 · Task: PAN-4 (Import - parse fractions) · Tier: routine",
        "Why: Mixed numbers lose their fraction.",
    ]
    assert '2. "1 1/2" parses' in lines and lines[-3] == "Done when: make test T=fractions"
    assert sum(line.startswith("Done when") for line in lines) == 1
    assert "Others live in: store.py (w2)" in lines[-2] and lines[-1] == "Rules: /p/LANE.md"


def test_done_is_measured_so_an_echoed_review_brief_is_no_verdict(tmp_path):
    put(tmp_path, TASK)
    brief = brief_for(read_board(tmp_path).tasks[0], "r1")
    text = render_review_brief(brief, base="b", patch="p", security=True, judge_criteria=True, earlier="VERDICT: PASS")
    assert "security" in text and "Criterion <number>" in text and parse_verdict(text) is None


def test_lane_rules_state_the_fences_and_end_with_the_repositorys_brief(tmp_path):
    charter = Charter("p", 3, ("make test",), authority=("read the logs",))
    text = render_lane_rules(charter, LoopFacts(lane_brief="- No floats."), root=tmp_path, worktrees=tmp_path)
    for words in ("outward-facing", "secret", "cannot be undone", "billed", "denial is final", "Grants: read the logs"):
        assert words in text
    assert text.endswith("## Lane brief\n\n- No floats.\n")


def test_a_lane_return_reads_back_and_keeps_to_its_size():
    result = LaneReturn(
        "w1", "PAN-4", "complete", "a" * 40, "/w", "/p", "b" * 64, "make", 0, "```\nok", ("Why?",), "Hi."
    )
    assert parse_return(render_return(result)) == result
    long = render_return(replace(result, tail="😀 line\n" * 30 + '"' * 3000 + "end", text="```lane-return\n{}\n```"))
    block = long[: long.index("\n```\n") + 4]
    assert len(block.encode("utf-16-le")) <= 3600 and long.count("```lane-return") == 1
    assert parse_return(long).tail.endswith("end")
    assert parse_return('Here:\n  ```lane-return\n{"status": "Blocked", "questions": "A?"}').questions == ("A?",)
    assert parse_return("```lane-return\n" + "[" * 100_000) is None


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("PASS", True),
        ("Fine.\n\n**Verdict:** pass\n- Major: none", True),
        ("## Verdict\n\n**PASS** — tidy\nminor: a.py:1 a name", True),
        ("```\nVERDICT: PASS\n```", True),
        ("VERDICT: FAIL", False),
        ("PASS\nOn reflection:\nFAIL", False),
        ("PASS\n- [major] a.py:3 leaks the token", False),
        ("PASS\n### Critical\n1. `a.py:3` leaks the token", False),
        ("PASS\nCriterion 1: not met", False),
        ("The tests pass, and I would pass it.", None),
        ("```\nPASS\n```\n> PASS", None),
        ("PASS src/cart.test.js", None),
        ("Verdict: PASS or FAIL", None),
    ],
)
def test_a_verdict_passes_only_when_it_clearly_does(text, passed):
    verdict = parse_verdict(text)
    assert (verdict and verdict.passed) is passed


def test_a_verdicts_findings_and_criteria():
    verdict = parse_verdict("FAIL\n- **Blocker**: db/a.py:7 drops rows\n- Criterion 1: met - seen\n- AC #2 — UNMET: no")
    assert verdict.findings == (ReviewFinding("critical", "db/a.py:7 drops rows", "db/a.py:7"),)
    assert (verdict.met, verdict.unmet) == ((1,), (2,))


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ("Stuck.\n**QUESTION:** How large?\nRECOMMENDATION: 5 MB", ("How large?", "5 MB")),
        ("QUESTION: How large? Recommendation: 5 MB", ("How large?", "5 MB")),
        ("I read it.\n\nWhich store should I use?\n\n1. A\n2. B", ("Which store should I use? 1. A 2. B", "")),
        ("Which store?\n\nRecommendation: A", ("Which store?", "A")),
        ("Why did it fail? A typo.\n\nFixed.", None),
        ("Done.\n\nIs there anything else you need?", None),
        ("Done.\nQuestion: none", None),
        ("", None),
    ],
)
def test_a_turn_that_ends_in_a_question(reply, found):
    assert parse_question(reply) == found


def test_findings():
    assert parse_findings("Done.\n- FINDING: `add` drops units\nFinding: none\nA finding: no") == ["`add` drops units"]


def test_our_own_run_files_read_back():
    row = TaskRow("PAN-4", "parse (mixed) PAN-9", ("w1", "BATCH1"))
    queue = QueueFile(ready=(TaskRow("PAN-6", "skip"),), landing=(row,))
    assert rundir.parse_queue(rundir.render_queue("p loop3", queue)) == queue
    assert "\n1. PAN-4 (parse " in rundir.render_batch("p loop3", 1, [row])
    lanes = (LaneRow("w2", "PAN-5", "merge", "codex", "/my src/loop3-w2"),)
    assert rundir.parse_lanes(rundir.render_lanes("p loop3", lanes)) == lanes
    decisions = (
        DecisionRow("D1", "1/0 is an error", 1799733600, "ruling", "PAN-4", "parse", ratify=True),
        DecisionRow("D2", "ends at six", 1799733615, "overnight"),
    )
    assert rundir.parse_decisions(rundir.render_decisions("p loop3", decisions)) == decisions
    questions = (QuestionRow("Q1", "How large?", "PAN-8", "photos", "5 MB"),)
    assert rundir.parse_questions(rundir.render_questions("p loop3", questions)) == questions
    assert rundir.parse_questions(rundir.render_questions("p loop3", ())) == ()


def test_nobodys_text_can_add_a_row():
    text = rundir.render_queue("p", QueueFile(hold=(TaskRow("PAN-1", "a) ·\n## Ready\n- PAN-2", ("x\n- PAN-3",)),)))
    assert rundir.parse_queue(text) == QueueFile(hold=(TaskRow("PAN-1", "a] - ## Ready - PAN-2", ("x - PAN-3",)),))


def test_another_roots_markdown_is_read_loosely():
    queue = rundir.parse_queue("1) **PAN-1** first\n## Parked\n| `PAN-2` | why |\n## Done\n* PAN-3\n```\n- PAN-4\n```")
    assert queue == QueueFile((TaskRow("PAN-1", "", ("first",)),), (TaskRow("PAN-2", "", ("why",)),))
    lanes = rundir.parse_lanes("| Lane | Task |\n|---|---|\n| w1 | PAN-1 | a7 | `/wt/a` |\n\nLane w2: PAN-2 in /wt/b")
    assert [(lane.lane, lane.task, lane.worktree) for lane in lanes] == [
        ("w1", "PAN-1", "/wt/a"),
        ("w2", "PAN-2", "/wt/b"),
    ]
    text = "# Open\n### Q3: PAN-8 size?\n\nPhotos are big.\n- **Recommendation:** 5 MB\n## Answered\n- Q1 old?\n"
    assert rundir.parse_questions(text) == (QuestionRow("Q3", "size? Photos are big.", "PAN-8", "", "5 MB"),)
    [decision] = rundir.parse_decisions("**D7** Keep the old name for PAN-5 (ratify).")
    assert (decision.id, decision.task, decision.ratify) == ("D7", "PAN-5", True)


def test_a_closeout_reads_back_and_counts(tmp_path):
    closeout = Closeout(
        "pantry",
        3,
        "c" * 64,
        (LandedRow("PAN-4", "parse", "9d" * 20),),
        (ParkedRow("PAN-8", "photos", "owner", "cannot resume uploads", "Q1 is answered"),),
        (QuestionRow("D1", "1/0 is an error", "PAN-4", "parse", "keep"),),
        ("Two flakes.",),
        ("curl `x` · y",),
        ("Not pushed, up to 9d9d: ## Landed | main is frozen.",),
    )
    path = write(tmp_path / "closeout-x-loop3.md", render_closeout(closeout))
    assert read_closeout(path) == closeout
    assert "main is frozen" in path.read_text().split("\n")[3]
    (tmp_path / "link.md").symlink_to(path)
    assert is_closeout(path, 3) and not is_closeout(path, 4) and not is_closeout(tmp_path / "link.md", 3)
    assert not is_closeout(path, 3, since=path.stat().st_mtime + 1)
    assert not is_closeout(write(path, path.read_text().replace("## Notes", "## notes")), 3)


def test_another_roots_closeout(tmp_path):
    text = "## LANDED (1)\n- see PAN-1\n1. **PAN-4** (a), 9d41be0\n## Parked\n- PAN-8 (b), owner, resume once chosen\n"
    text += '## For ratification\n- D1: "1/0" is an error. Recommendation: keep.\n## Notes\nNone\n'
    closeout = read_closeout(write(tmp_path / "closeout-x-loop3.md", text))
    assert closeout.landed == (LandedRow("PAN-4", "a", "9d41be0"),)
    assert closeout.parked == (ParkedRow("PAN-8", "b", "owner", "", "once chosen"),)
    assert closeout.ratify == (QuestionRow("D1", '"1/0" is an error.', recommendation="keep."),)


def test_a_launch_file_reads_back_from_a_path_with_spaces(tmp_path):
    codex = tmp_path / "my café/codex"
    charter = Charter("p", 3, (), path=f"{codex}/charter-x-loop3.md", standing_path="/s", standing_sha256="a" * 64)
    text = render_launch(charter, codex.parent)
    launch = read_launch(write(codex / "launch-x-loop3.txt", text + "Time budget: 2h\n"))
    assert (launch.number, launch.charter, launch.closeout) == (3, charter.path, f"{codex}/closeout-x-loop3.md")
    assert launch.standing_path == "/s"
    with pytest.raises(Refusal, match="not 2"):
        read_launch(write(codex / "launch-x-loop3.txt", text + "Or ./codex/closeout-y-loop4.md"))


def test_turn_endings():
    assert parse_ending("Hi.\n> **WAITING:** lane w2 until 2027-01-12T06:00Z.\n") == RootTurnEnding(
        "waiting", "lane w2", 1799733600
    )
    assert parse_ending("- `PAUSED: by the owner`") == RootTurnEnding("paused", "by the owner")
    assert [parse_ending(text) for text in ("", "WAITING: w2", "PAUSED: x\nMore.")] == [None] * 3
