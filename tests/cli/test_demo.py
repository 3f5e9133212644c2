import os
import re
import sys

import pytest

from loopdeck.model.sandbox import SandboxTool
from tests.sandbox.helpers import HERE
from tests.support import git, loopdeck
from tests.tmux import Tmux, needs_tmux

pytestmark = pytest.mark.slow


def test_the_headless_demo_lands_its_whole_board(tmp_path, home):
    said = loopdeck(tmp_path, "demo", "--headless", env=os.environ | {"TMPDIR": str(tmp_path)}).stdout
    [root] = tmp_path.glob("loopdeck-demo-*/pantry")
    assert sorted(git(root, "log", "--format=%(trailers:key=Task,valueonly)").split()) == [
        f"PAN-{n}" for n in range(1, 9)
    ]
    # A lane's question always comes, and its permission only where there is no sandbox.
    assert said.count("The demo answers for you") == (1 if HERE.tool is SandboxTool.BUBBLEWRAP else 2)
    assert re.search(r"PAN-1 .* goes back to", said)
    assert "Ran 9 tests" in said
    assert [path.name for path in home.iterdir()] == [".gitconfig"]


@needs_tmux
def test_the_demo_shows_single_agents_beside_its_loop(tmp_path, home):
    command = ["sh", "-c", '"$0" -m loopdeck demo; cat', sys.executable]
    with Tmux(command, tmp_path, os.environ | {"TMPDIR": str(tmp_path)}, size=(160, 48)) as tmux:
        try:
            for words in ("Parse fractions", "Shall I list the units too?", "needs you: git grep -n sorted", "unread"):
                tmux.see(words)
        finally:
            tmux.press("q")
            tmux.see("The sample stays in")
