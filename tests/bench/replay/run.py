"""Replays a repository's commits as a night's board, with a real agent CLI on a mock model. See docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.figures import Figure
from tests.bench.replay import history, sample
from tests.bench.replay.history import git

ROOT = Path(__file__).resolve().parents[3]
PROVIDERS = ("claude", "codex")


def options(args):
    parser = argparse.ArgumentParser(prog="python -m tests.bench.replay", description=__doc__)
    add = parser.add_argument
    add("repo", nargs="?", help="a git repository on this machine, which is only read; by default a generated one")
    add("--gate", help="its test command, which has to pass with no network")
    add("--setup", default="", help="what a fresh checkout needs before the gate, also with no network")
    add("--commits", default="10", metavar="N|RANGE", help="the last N commits, or a range such as v1..v2 (10)")
    add("--provider", choices=PROVIDERS, default="claude")
    add("--lanes", type=int, default=4, metavar="N", help="(4)")
    add("--latency", type=float, default=1, metavar="S", help="of each reply of the model (1)")
    add("--timeout", type=float, default=1800, metavar="S", help="of the loop (1800)")
    add("--loopdeck", type=os.path.abspath, default=str(Path(sys.executable).with_name("loopdeck")), metavar="PATH")
    add("--keep", action="store_true", help="keep the clone, and the loop's output in run.log")
    plan = parser.parse_args(args)
    if plan.repo and not plan.gate:
        parser.error("a repository needs its test command as --gate")
    if plan.lanes < 1 or plan.latency < 0 or plan.timeout <= 0:
        parser.error("--lanes and --timeout must be above 0, and --latency not below")
    return plan


def figures(plan):
    work = Path(tempfile.mkdtemp(prefix="replay")).resolve()
    try:
        line = _rewind(plan, work)
        (work / "plan.json").write_text(json.dumps(vars(plan) | {"line": line, "gate": plan.gate or sample.GATE}))
        # The rig has the CLIs trust the folder that it starts in.
        night = ("env", "-C", ROOT, sys.executable, "-m", "tests.bench.replay.night", work)
        rig = (sys.executable, ROOT / "tests/rig/with_agents.py")
        if subprocess.run([*rig, *night], cwd=work / "repo", check=False).returncode:
            sys.exit("The replay could not be measured.")
        return [Figure(**each) for each in json.loads((work / "figures.json").read_text())]
    finally:
        if plan.keep:
            print(f"Kept in {work}")
        else:
            shutil.rmtree(work, ignore_errors=True)


def _rewind(plan, work):
    """Make a clone with no remote, whose main is at the starting point. Returns the commits from there on."""
    source, repo = Path(plan.repo).resolve() if plan.repo else work / "sample", work / "repo"
    if not plan.repo:
        sample.make(source)
    try:
        line = history.commits(source, plan.commits)
        if len(line) < 2:
            sys.exit(f"--commits {plan.commits} names no commit that has a parent.")
        git(work, "clone", "-q", "--no-checkout", "--no-hardlinks", "--config", "gc.auto=0", source, repo)
        git(repo, "checkout", "-qf", "-B", "main", line[0])
        git(repo, "remote", "remove", *git(repo, "remote").split())
    except subprocess.CalledProcessError as error:
        sys.exit(f"Cannot take the commits {plan.commits} of {source}: {error.stderr.decode().strip()}")
    return line


def replay():
    """The row of `make bench`."""
    for provider in PROVIDERS:
        yield from figures(options(["--provider", provider, "--timeout", "300"]))
