"""One loop in which the real Claude Code, Codex and pi work and review."""

from loopdeck.board.backlog import read_board
from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_charter, newest_closeout
from tests.real.mocks.claude import writes
from tests.runner.loops import add_task, configure, landed, run_through, write_charter
from tests.support import git

ROLES = """\
[loop.roles]
worker = ["claude"]
senior = ["pi"]
senior_escalation = ["codex"]
reviewer = ["claude", "codex"]
"""
FIRST_WAVE = """
## First wave

| Task | Scope | Route | Note |
|---|---|---|---|
| T-3 | | senior (prose) | |
| T-4 | | senior (hard) | |
"""


def script_the_agents(rig):
    """Claude plays the last `#name` of a prompt. Codex and pi play the first key that a prompt contains."""
    rig.script(
        "anthropic",
        {
            "task1": writes("wrong"),
            "mend": writes("f1"),
            "task2": writes("auth/login.py", "TOKEN = 'hunter2'"),
            "unleak": [{"tools": [["Read", {"file_path": "auth/login.py"}]]}, *writes("auth/login.py", "TOKEN = None")],
            "task3": [{"text": "VERDICT: PASS\nCriterion 1: met - NOTES.md says how"}],
        },
    )
    rig.script(
        "openai",
        {
            "It holds only what changed": "[[say VERDICT: PASS]]",
            "You are the reviewer": "[[say VERDICT: FAIL\\ncritical: auth/login.py:1 holds a secret #unleak]]",
            "#task3": "[[patch NOTES.md Run make.]][[say Done.]]",
            "T-4": "[[patch broken yes]][[say Done.]]",
        },
    )


async def test_done_is_measured_through_a_repair_two_kinds_of_review_and_a_park(rig, repo, home):
    script_the_agents(rig)
    (repo / "check.sh").write_text('test -f f1 || { echo "f1 is missing" "#"mend; exit 1; }\n')
    add_task(repo, 1, "Make file one. #task1", "sh check.sh")
    add_task(repo, 2, "Add the login. #task2", "test -f auth/login.py")
    add_task(repo, 3, "Write the notes. #task3", "", criteria=["The notes say how to build"])
    add_task(repo, 4, "Do the impossible.", "test -f broken")
    git(repo, "add", "--all")
    git(repo, "commit", "-qm", "Add the board")
    configure(home, ROLES)
    write_charter(repo, provider="claude")
    with newest_charter(repo).open("a") as charter:
        charter.write(FIRST_WAVE)

    story = await run_through(repo)

    assert sorted(landed(repo)) == ["T-1", "T-2", "T-3"], story
    assert "T-1 (Task 1) goes back to" in story
    # Claude wrote the guarded work, so Codex read it, though Claude is the first reviewer.
    assert story.count("on T-2 with codex") == 2
    assert git(repo, "show", "main:auth/login.py") == "TOKEN = None"
    assert "on T-3 with pi" in story and "on T-3 with claude" in story
    assert read_board(repo).find("T-3").criteria[0].checked
    (parked,) = read_closeout(newest_closeout(repo)).parked
    assert (parked.task, parked.reason) == ("T-4", "defect")
    assert story.index("on T-4 with pi") < story.index("escalated") < story.index("on T-4 with codex")
