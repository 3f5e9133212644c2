"""Three decks in one hub, one of them behind a real sshd, with the real Claude Code."""

import contextlib
import json
import os
import re
import sys

import psutil
import pytest

from tests.harness import running_deck
from tests.real.mocks import claude
from tests.real.sshd import Sshd
from tests.runner.loops import configure
from tests.support import GITCONFIG, make_repo
from tests.tmux import Tmux

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="in the rig's user namespace, sshd cannot log anyone in")


def test_a_remote_permission_is_answered_from_the_hub_once_and_never_late(rig, home, repo, tmp_path):
    # The rig's HOME, where Claude Code is signed in, is the far machine's.
    near = tmp_path / "near"
    near.mkdir()
    (near / ".gitconfig").write_text(GITCONFIG)
    env, ran = {**os.environ, "HOME": str(near)}, repo / "ran"
    with (
        Sshd(tmp_path / "sshd", home) as sshd,
        running_deck(repo) as far,
        running_deck(make_repo(tmp_path / "blog"), env) as blog,
        running_deck(make_repo(tmp_path / "pantry"), env) as pantry,
    ):
        configure(near, sshd.settings("box", "stranger"))
        prompt = claude.run(rig, "echo once >> ran")
        far("new", "first", "--provider", "claude", "--autonomy", "ask", "--no-worktree", "--prompt", prompt)
        with Tmux([sys.executable, "-m", "loopdeck", "hub"], near, env, size=(160, 40)) as tmux:
            for row in ("blog  no agents", "pantry  no agents", "✗ stranger  Host key verification failed."):
                tmux.see(row)
            tmux.see("box:shop · first · Bash command")

            # The link stalls, and the hub does not know it yet. What is pressed now must not count when it is back.
            tmux.see("y yes")
            stalled = sshd.connections()
            for process in stalled:
                process.suspend()
            tmux.press("y")
            tmux.see("nothing was sent")
            for process in stalled:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()
            far("new", "second", "--provider", "standin", "--no-worktree", "--prompt", "[[ask Keep it?|Keep|Drop]]")
            tmux.see("? 2 need you")

            # While the link is cut, one card goes and another comes.
            sshd.stop()
            tmux.see("it takes no answer")
            far("answer", far.item("question")["id"], "1")
            far("send", "second", "[[ask Rename it?|Rename|Leave]]")
            asked = far.item("question")
            sshd.start()
            tmux.see("? box:shop second Rename it?")
            assert re.findall(r"\? box:shop (\w+)", tmux.screen()) == ["first", "second"]
            assert not ran.exists()
            tmux.see("y yes")
            tmux.press("y")
            tmux.see("box:shop · second · Question")
            far("wait", "first", "--until", "idle", "--timeout", "60")
            assert ran.read_text() == "once\n"

            pantry("new", "third", "--provider", "standin", "--no-worktree", "--prompt", "[[permit true]]")
            tmux.see("? 2 need you")
            tmux.press("Enter")
            for words in ("second · standin · ask", "? pantry needs you", "q hub"):
                tmux.see(words)
            tmux.press("q")
            tmux.see("box:shop · second · Question")

            decks = json.loads(blog("status", "--all", "--json").stdout)["decks"]
            found = [(deck["host"], deck["reachable"], len(deck["inbox"])) for deck in decks]
            assert found == [(None, True, 0), (None, True, 1), ("box", True, 1), ("stranger", False, 0)]
            blog("answer", "--deck", "box:shop", asked["id"], "1")
            tmux.see("? 1 needs you")
