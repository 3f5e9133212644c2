"""The part of a replay that runs inside the rig: the board, the loop, and the figures. It takes the working folder."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

from tests.bench.figures import Figure, digits
from tests.bench.replay import board, history
from tests.bench.replay.history import git
from tests.bench.replay.model import Model


def loopdeck(plan, *args, stdout=subprocess.PIPE, timeout=None):
    streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.PIPE}
    done = subprocess.run([plan.loopdeck, *args], text=True, timeout=timeout, check=False, **streams)
    if done.returncode:
        sys.exit(f"`loopdeck {args[0]}` failed:\n{done.stderr}")
    return done.stdout


def point_agents_at(port):
    os.environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{port}"
    config = Path.home() / ".codex/config.toml"
    text = re.sub(r"(?m)^base_url = .*", f'base_url = "http://127.0.0.1:{port}/v1"', config.read_text())
    # A real repository does not lie under /tmp, all of which Codex's sandbox may write to.
    config.write_text(text + "[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
    # Codex runs commands in a login shell, which would lose the rig's PATH.
    (Path.home() / ".bash_profile").write_text(f"export PATH={shlex.quote(os.environ['PATH'])}\n")


def run_loop(plan, log):
    """Returns its seconds, and the closeout. One that runs out of time is stopped, which parks what is under way."""
    choices = {"gate": plan.gate, "setup": plan.setup, "lanes": plan.lanes, "provider": plan.provider, "land": "local"}
    loopdeck(plan, "prepare", "--yes", *(f"--{key}={value}" for key, value in choices.items() if value))
    loopdeck(plan, "start")
    try:
        began = time.monotonic()
        with log.open("w") as out:
            try:
                loopdeck(plan, "run", "--headless", "--overnight", stdout=out, timeout=plan.timeout)
            except subprocess.TimeoutExpired:
                loopdeck(plan, "emergency-stop")
                loopdeck(plan, "run", "--headless", timeout=120)
        return time.monotonic() - began, json.loads(loopdeck(plan, "report", "--json"))
    finally:
        loopdeck(plan, "stop")


def ideal_turns(turns, needs, lanes):
    """The longest chain of first attempts, or an even share of the lanes if that is more."""
    chain = {}
    for task, earlier in needs.items():
        chain[task] = turns[task] + max((chain[each] for each in earlier), default=0)
    return max(*chain.values(), turns.total() / lanes)


def none_of(measure, found):
    examples = f": {'; '.join(' '.join(each.split())[:100] for each in found[:3])}" if found else ""
    return Figure(measure, f"{len(found)}{examples} ", "none", not found)


def replay(work):
    plan, repo = SimpleNamespace(**json.loads((work / "plan.json").read_text())), work / "repo"
    os.chdir(repo)
    git(work, "clone", "-q", "--shared", repo, "check")
    checkout, changes = board.Checkout(work / "check", plan.setup, plan.gate), history.changes(repo, plan.line)
    if not changes:
        sys.exit("These commits change no file. Choose others.")
    needs = board.dependencies(changes, plan.line[0], checkout)
    board.commit_board(repo, changes, needs)
    earlier = set(git(repo, "reflog", "--format=%H", "main").split())
    model = Model(changes, plan.gate, plan.latency)
    point_agents_at(model.server_port)

    seconds, report = run_loop(plan, work / "run.log")

    trailers = set(git(repo, "log", "--format=%(trailers:key=Task,valueonly)", f"{plan.line[0]}..main").split())
    states = set(git(repo, "reflog", "--format=%H", "main").split()) - earlier
    green = sum(map(checkout.is_green, states))
    # A lane that is ended at a denial never tells the model of it.
    denied = max(model.denied, report["denied"], key=len)
    owners = [*(f"{row['task']} {row['blocker']}" for row in report["parked"]), *report.get("undone", ())]
    owners += [row["text"] for row in report["ratify"]]
    gate_runs = re.findall(r": (?:gate|lane-gate|(?:gate|tests)-at-base) is ", (work / "run.log").read_text())
    ideal_s = ideal_turns(model.first_turns, needs, plan.lanes) * plan.latency + min(checkout.seconds)
    name = f"Replay on {plan.provider}"
    yield Figure(f"{name}: landed", f"{len(trailers)} of {len(changes)}", "all", len(trailers) == len(changes))
    yield none_of(f"{name}: denials", denied)
    yield none_of(f"{name}: owner items", owners)
    yield Figure(f"{name}: green", f"{green} of {len(states)} states of main", "all", 0 < green == len(states))
    yield none_of(f"{name}: files not as in history", history.wrong_files(repo, plan.line[-1], "main"))
    yield Figure(f"{name}: conflict repairs", str(sum(agent.conflicts for agent in model.agents)))
    yield Figure(f"{name}: gate runs", str(len(gate_runs)))
    yield Figure(f"{name}: time", f"{digits(seconds)} s; ideal {digits(ideal_s)} s; {seconds / ideal_s:.2f}x")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "figures.json").write_text(json.dumps([asdict(figure) for figure in replay(folder)]))
