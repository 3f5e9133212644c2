import hashlib

import pytest

from loopdeck.formats.lint import lint_charter, lint_loopmd
from tests.board.boards import CHARTER, SAVED, add, write
from tests.support import loopdeck

LOOPMD = '# Loop: pantry\ntier: routine\ngate: make test\nci-required: unit, "lint, types"\ngrafana-stack: none\n'


@pytest.fixture
def charter(home):
    standing = write(home / "standing.md", "No standing grants.\n")
    return CHARTER.replace("{standing}", f"{standing} sha256={hashlib.sha256(standing.read_bytes()).hexdigest()}")


def failures(findings):
    return [(finding.rule, finding.line) for finding in findings if finding.fails]


def test_clean_files_have_no_findings(tmp_path, charter):
    for save in (str.encode, SAVED["bom"], SAVED["crlf"]):
        assert lint_charter(write(tmp_path / "charter-x-loop3.md", save(charter))) == []
        assert lint_loopmd(write(tmp_path / "LOOP.md", save(LOOPMD))) == []


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("dependable.", "x" * 8000, [("C1", 1)]),
        ("# Charter: pantry", "# Charter: my pantry", [("C2", 1)]),
        ("pantry loop3", "pantry loop4", [("C2", 1)]),
        ("gate:       make test\n", "", [("C3", 1)]),
        ("gate:   ", "Gate:   ", [("C3", 10)]),
        ("make test", "<the gate>", [("C3", 10)]),
        ("make test", "make test <in >out List<T> `<x>`", []),
        (" claude", " gemini", [("C3", 3)]),
        ("lanes:      2", "lanes: 0", [("C3", 9)]),
        ("2027-01-12T06:00Z", "6am", [("C3", 17)]),
        ("## First wave", "## Wave", [("C4", 1)]),
        ("\n|", "\n", [("C4", 19)]),
        ("|---|---|---|---|\n", "|---|---|---|---|\n" + "| PAN-1 | | | |\n" * 19, []),
        ("standing.md", "gone.md", [("C5", 13)]),
        ("standing.md", "x" * 300, [("C5", 13)]),
        ("sha256=2", "sha256=3", [("C5", 13)]),
        ("sha256=", "", [("C5", 13)]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_charter_rules(tmp_path, charter, old, new, found):
    assert old in charter
    assert failures(lint_charter(write(tmp_path / "charter-x-loop3.md", charter.replace(old, new)))) == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (LOOPMD + "x " * 3100, ("L1", 1)),
        (LOOPMD.replace("# Loop:", "# Loop"), ("L2", 1)),
        (LOOPMD.replace("routine", "casual"), ("L2", 2)),
        (LOOPMD.replace("make test", "none"), ("L2", 3)),
        (LOOPMD.replace('types"', "types"), ("L2", 4)),
        (LOOPMD + "ci-status: gh run list\n", ("L2", 6)),
        (LOOPMD + "## Mutexes\n- gate: a\n", ("L2", 7)),
        (LOOPMD + "## Mutexes\n- gate: a | x\n- gate: a | y\n", ("L2", 8)),
        (LOOPMD + "\nSince 2027-01-12.\n", ("L3", 7)),
        (LOOPMD + "\nAs in loop3.\n", ("L3", 7)),
        (LOOPMD + "\nSee " + "ab" * 20, ("L3", 7)),
        (LOOPMD + "\nThe image is db@sha256:" + "cd" * 32 + "\nSee " + "ab" * 32, ("L3", 8)),
        (LOOPMD + "\nSee Appendix B.\n", ("L4", 7)),
        (LOOPMD.encode() + b"\xff", ("IO", 6)),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_loopmd_rules(tmp_path, text, found):
    assert failures(lint_loopmd(write(tmp_path / "LOOP.md", text))) == [found]


def test_the_lint_command_checks_a_queue_against_the_board(repo, charter):
    add(repo, 1)
    add(repo, 2, "Done")
    add(repo, 3, labels="[design]")
    add(repo, 9)
    source = write(repo / "codex/charter-x-loop3.md", charter)
    queue = write(
        repo / "codex/loop3/QUEUE.md", "## Ready\n- PAN-1\n- PAN-9\n- PAN-2\n- PAN-3\n- PAN-7\n## Hold\n- PAN-9\n"
    )
    done = loopdeck(repo, "lint", "queue", source, queue, check=False)
    rules = [line.split()[:2] for line in done.stdout.splitlines()]
    assert rules == [[f"Q{rule}", f"{queue}:{line}"] for rule, line in ((1, 3), (2, 4), (3, 5), (4, 6), (0, 1))]
    assert done.returncode == 1
    write(queue, "## Ready\n- PAN-1\n")
    assert "info: 1 ready task" in loopdeck(repo, "lint", "queue", queue).stdout
