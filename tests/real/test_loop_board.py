"""Each real CLI lands a board, through the whole product, and the real Backlog.md CLI agrees."""

import re
import subprocess

import pytest

from tests.harness import running_deck
from tests.real.mocks.claude import writes
from tests.runner.loops import add_task, landed
from tests.support import git


def scripts(provider):
    """What the model does on each task. It claims the second too early, and mends it when it is sent back."""
    files = {1: "f1", 2: "wrong", 3: "f3", 4: "f4"}
    if provider != "claude":
        played = {f"Make file {number}.": f"[[patch {name} made]][[say Done.]]" for number, name in files.items()}
        return "openai", {**played, "T-2 is not done": "[[patch f2 made]][[say Mended.]]"}

    return "anthropic", {**{f"make{number}": writes(name) for number, name in files.items()}, "mend": writes("f2")}


@pytest.mark.parametrize("provider", ["claude", "codex", "pi"])
def test_done_is_measured_for_four_tasks_on_three_real_lanes(rig, repo, provider):
    rig.script(*scripts(provider))
    (repo / "check.sh").write_text('test -f "f$1" || { echo "f$1 is missing" "#"mend; exit 1; }\n')
    for number in (1, 2, 3, 4):
        add_task(repo, number, f"Make file {number}. #make{number}", f"sh check.sh {number}", needs=[1] * (number == 4))
    git(repo, "add", "--all")
    git(repo, "commit", "-qm", "Add the board")
    with running_deck(repo, rig.env) as cli:
        cli("prepare", "--yes", "--gate", "test -f README.md", "--lanes", "3", "--provider", provider)
        said = cli("run", "--headless").stdout
        assert cli.status()["agents"] == []

    assert sorted(landed(repo)) == ["T-1", "T-2", "T-3", "T-4"], said
    assert git(repo, "rev-list", "--count", "main") == "6"
    assert said.index("goes to w3") < said.index("is being proved")
    assert "T-2 (Task 2) goes back to w2" in said
    done = subprocess.run(
        ["backlog", "task", "list", "--plain", "-s", "Done"], cwd=repo, capture_output=True, text=True
    )
    assert sorted(re.findall(r"T-\d", done.stdout)) == ["T-1", "T-2", "T-3", "T-4"], done
