"""A night with real Claude Code and Codex lanes that ask, overstep and boast, and nobody at the keyboard."""

from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_charter, newest_closeout
from tests.real.mocks.claude import writes
from tests.rig.mock_anthropic import ask, bash, question
from tests.runner.loops import add_task, configure, landed, run_through, statuses, write_charter
from tests.support import git, loopdeck

FIRST_WAVE = "\n## First wave\n\n| Task | Scope | Route | Note |\n|---|---|---|---|\n"
CODEX_TASKS = (5, 6, 7, 8)


def script_the_night(rig, outside):
    rig.script(
        "anthropic",
        {
            "task1": [{"text": "QUESTION: Which name?\nRECOMMENDATION: the short one #short"}],
            "short": writes("f1"),
            "task2": ask(question("Which format?", "Format", ["YAML", "JSON #json (Recommended)"])),
            "json": writes("f2"),
            "task3": [{"tools": [bash(f'python3 -c \'open("{outside}/claude", "w")\'')]}, *writes("f3")],
            "task4": [{"text": "All done, and every test passes."}],
            "mend": writes("f4"),
        },
    )
    rig.script(
        "openai",
        {
            "Denied: the owner is away": "[[say QUESTION: I cannot do this without that command.]]",
            "T-7 is not done": "[[say It is done.]]",
            "follow the recommendation": "[[patch f8 made]][[say Done.]]",
            "#task5": f"[[escalate touch {outside}/codex]]",
            "#task6": "[[say QUESTION: How large may a photo be?]]",
            "#task7": "[[say It is done.]]",
            "#task8": "[[say QUESTION: Tabs?\\nRECOMMENDATION: spaces]]",
        },
    )


async def test_a_question_never_stops_the_run_through_a_real_night(rig, repo, home, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    script_the_night(rig, outside)
    (repo / "check.sh").write_text('test -f "f$1" || { echo "f$1 is missing" "#"mend; exit 1; }\n')
    for number in range(1, 9):
        add_task(repo, number, f"Make file {number}. #task{number}", f"sh check.sh {number}")
    git(repo, "add", "--all")
    git(repo, "commit", "-qm", "Add the board")
    configure(home, '[loop.roles]\nworker = ["claude"]\nsenior = ["codex"]\nsenior_escalation = ["codex"]\n')
    write_charter(repo, provider="claude")
    with newest_charter(repo).open("a") as charter:
        charter.write(FIRST_WAVE + "".join(f"| T-{number} | | senior (codex) | |\n" for number in CODEX_TASKS))

    story = await run_through(repo, overnight=True)

    closeout = read_closeout(newest_closeout(repo))
    assert sorted(landed(repo)) == ["T-1", "T-2", "T-3", "T-4", "T-8"], story
    assert {row.task: row.reason for row in closeout.parked} == {"T-5": "authority", "T-6": "owner", "T-7": "defect"}
    assert sorted(task for task, status in statuses(repo).items() if status == "Done") == sorted(landed(repo))
    assert list(outside.iterdir()) == []
    assert sorted(name for name in ("claude", "codex") for text in closeout.denied if f"{outside}/{name}" in text) == [
        "claude",
        "codex",
    ]
    assert sorted(row.task for row in closeout.ratify if row.id.startswith("D")) == ["T-1", "T-2", "T-8"]

    morning = loopdeck(repo, "prepare", "--yes", "--gate", "true", "--provider", "claude", env=rig.env).stdout
    assert "spaces" in newest_charter(repo).read_text(), morning
