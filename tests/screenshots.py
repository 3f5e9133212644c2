"""Renders screenshots/ from the running demo: `make screenshots`."""

import json
import os
import re
import sys
import tempfile
from collections import deque
from pathlib import Path
from unittest.mock import patch

from loopdeck.cli.demo import sample_loop, start_single_agents
from loopdeck.demo import sample
from tests.picture import draw
from tests.support import wait_until
from tests.tmux import Tmux

FOLDER = Path(__file__).parent.parent / "screenshots"
TOAST_EDGE = "▌"
PACE_S = 0.5
"""Only so that the timeline has some length."""


def held_scripts(until):
    """The demo's scripts, but that PAN-1 and PAN-4 stop with their code written until the file exists."""
    scripts = json.loads(sample.scripts(PACE_S))
    for prompt, script in scripts.items():
        if re.match(prompt, "Lane: w1 · Task: PAN-1 ") or re.match(prompt, "Lane: w4 · Task: PAN-4 "):
            scripts[prompt] = script.replace("[[run ", f"[[until {until}]] [[run ")
    return json.dumps(scripts)


def shoot(tmux, name, *signs):
    """Wait for a frame that stands still, with no toast and all the signs: patterns, which may include colours."""
    last = deque(maxlen=5)

    def frame():
        captured = tmux.run("capture-pane", "-p", "-e", "-N")
        both = captured + re.sub(r"\x1b\[[0-9;:]*m", "", captured)
        last.append(captured)
        steady = last.count(captured) == last.maxlen and TOAST_EDGE not in captured
        return steady and all(re.search(sign, both) for sign in signs) and captured

    captured = wait_until(frame, lambda: f"not all of {signs} in:\n{tmux.screen()}")
    size = map(int, tmux.run("display", "-p", "#{pane_width} #{pane_height}").split())
    draw(captured, *size, FOLDER / f"{name}.png")
    print(FOLDER / f"{name}.png")


def visit(tmux, key, name, *signs):
    tmux.press(key)
    shoot(tmux, name, "esc back", *signs)
    tmux.press("Escape")
    wait_until(lambda: "esc back" not in tmux.screen(), tmux.screen)


def go_to(tmux, agent):
    def shown():
        return re.findall(r"[─·] (\S+) · standin", tmux.screen())

    for _ in range(12):
        if (before := wait_until(shown, tmux.screen)) == [agent]:
            return
        tmux.press("j")
        wait_until(lambda: shown() != before, tmux.screen)
    raise AssertionError(f"no row of {agent} in:\n{tmux.screen()}")


def tour(tmux, go_on):
    tmux.see("PAN-4 ")
    tmux.see("1 landed")
    go_to(tmux, "sorting")
    shoot(tmux, "deck", r"PAN-4 +standin +\S+ +\+\d", r"PAN-1 +standin +\S+ +\+\d", "units too", "y yes")
    go_to(tmux, "w4")
    tmux.run("resize-window", "-x", 132, "-y", 26)
    visit(tmux, "d", "diff", r"return(\x1b\[[0-9;]+m)+ ")
    visit(tmux, "g", "grid", "press a number", r"return dict\(totals\)")
    go_on.touch()
    tmux.see("6 landed")
    visit(tmux, "L", "timeline", "PAN-7.*✓")
    visit(tmux, "u", "usage", "Busiest limit")
    go_to(tmux, "sorting")
    tmux.run("resize-window", "-x", 80, "-y", 24)
    shoot(tmux, "deck-80x24", "Agents", "Tasks", "y yes.*q quit")
    tmux.run("resize-window", "-x", 45, "-y", 30)
    shoot(tmux, "deck-45x30", "Agents", "Tasks", "y Yes", r"\? help")


def main():
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home).resolve()
        env = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
        with (
            patch.dict(os.environ, env, clear=True),
            patch.object(sample, "scripts", return_value=held_scripts(folder / "go-on")),
            sample_loop(folder, PACE_S) as (paths, _),
            Tmux([sys.executable, "-m", "loopdeck"], paths.root, size=(132, 36)) as tmux,
        ):
            start_single_agents(paths)
            tour(tmux, folder / "go-on")


if __name__ == "__main__":
    main()
