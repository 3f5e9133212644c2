"""The real CLIs in a pane, in tmux: what the owner types is what the model gets."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.tmux import Tmux, needs_tmux

SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")


@needs_tmux
@pytest.mark.parametrize(("cli", "ready"), [("claude", "❯"), ("codex", "Ask Codex"), ("pi", "0.0%")])
def test_shift_enter_and_a_paste_make_one_prompt_of_several_lines(rig, cli, ready):
    env = rig.env | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [cli, "--no-daemon"] if cli == "codex" else [cli]
    with Tmux([sys.executable, "-m", "tests.ui.pane.host_app", *command], rig.repo, env, size=(100, 30)) as tmux:
        tmux.see(ready)
        tmux.type("\rone")
        tmux.see(" one" if cli == "codex" else "one ")
        for key, word in zip(SHIFT_ENTER, ("two", "日本語"), strict=True):
            tmux.type(key + word)
            tmux.see(word)
        tmux.type("\x1b[200~ pasted\x1b[201~")
        tmux.see("日本語 pasted")
        assert re.search(r"one +│\n│ *two +│\n│ *日本語 pasted", tmux.screen()), tmux.screen()

        def sent():
            return json.dumps("one\ntwo\n日本語 pasted")[1:-1] in json.dumps(
                rig.requests("anthropic") + rig.requests("openai")
            )

        tmux.press("Enter")
        wait_until(sent, tmux.screen)
