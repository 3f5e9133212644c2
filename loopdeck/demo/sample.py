"""Writes the demo's repository, and the scripts of its stand-ins."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
from pathlib import Path

from loopdeck.demo.sample_tasks import DEMO_TASKS, FILES, DemoTask, a_test
from loopdeck.model.errors import Refusal
from loopdeck.model.task import NewTask

PREFIX = "PAN"
GATE = "sh test.sh"
REVIEW = (
    "[[say Reading the patch.]] [[wait {pace}]] "
    "[[say This verdict is scripted.\\nVERDICT: PASS\\nCriterion 1: met - tests/test_words.py covers both]]"
)
SINGLE_AGENTS = {
    "readme": (
        "Add an example to the README",
        "[[say I will add a short example.]]",
        f"[[write README.md {FILES['README.md']}\n## Example\n\n    tidy(' Olive  Oil')  # 'olive oil'\n]]",
        "[[say I added an example of tidy. Shall I list the units too?]] [[next]]",
        "[[say Noted. I am a scripted stand-in, so this is all my work: d shows it, and M merges it.]]",
    ),
    "sorting": (
        "Sort the shopping list",
        "[[say I will see whether anything sorts already.]] [[permit git grep -n sorted]]",
        "[[write pantry/order.py def by_name(items):\n    return sorted(items, key=str.lower)\n]]",
        "[[run sh test.sh]] [[say The list is sorted by name, and the tests pass.]]",
    ),
}
"""The agents that work beside the loop, by name: the prompt of each, and then the steps of its script."""


def git(root: Path, *args: str) -> str:
    try:
        return subprocess.run(["git", *args], cwd=root, check=True, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError as error:
        raise Refusal("The demo needs git, and there is none on PATH. Install it.") from error
    except subprocess.CalledProcessError as error:
        raise Refusal(f"git {args[0]} failed in {root}: {error.stderr.strip()}") from error


def write_project(root: Path) -> None:
    runner = f'exec {shlex.quote(sys.executable)} -B -m unittest -q "$@"\n'
    for name, text in {**FILES, "test.sh": runner}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(root, "init", "-q", "-b", "main")
    # Override the owner's name, hooks and signing key, which should not be used for a sample.
    own = {"user.name": "loopdeck demo", "user.email": "demo@example.com", "commit.gpgsign": "false"}
    for key, value in (own | {"core.hooksPath": ".git/hooks"}).items():
        git(root, "config", key, value)


def tasks() -> list[NewTask]:
    return [
        NewTask(
            task.title,
            task.description,
            task.criteria,
            "" if task.criteria else _check(task),
            dependencies=tuple(f"{PREFIX}-{number}" for number in task.needs),
        )
        for task in DEMO_TASKS
    ]


def _check(task: DemoTask) -> str:
    return f"{GATE} tests.test_{task.module}"


def scripts(pace_s: float) -> str:
    """The stand-in's file of scripts. `pace_s` is the pause after each step, so that a person can follow."""
    found = {r"\ALane: .*\nYou are the reviewer": REVIEW.format(pace=pace_s)}
    for number, task in enumerate(DEMO_TASKS, 1):
        # Made-up usage figures, so that the usage screens have something to show.
        usage = f"[[use {9000 + 700 * number} {400 + 90 * number}]] [[window five_hour {80 - 4 * number} 9000]] "
        found[rf"\ALane: \S+ · Task: {PREFIX}-0*{number} "] = usage + f" [[wait {pace_s}]] ".join(_steps(task))
    for prompt, *steps in SINGLE_AGENTS.values():
        found[rf"\A{prompt}"] = f" [[wait {pace_s}]] ".join(steps)
    return json.dumps(found)


def _steps(task: DemoTask) -> list[str]:
    source, module = f"pantry/{task.module}.py", task.module
    steps = [task.opening or "[[say I will write the test first.]]"]
    steps.append(f"[[write tests/test_{module}.py {a_test(module, task.expected)}]]")
    if task.too_early:
        steps += [f"[[write {source} {task.too_early}]]", "[[say All done.]] [[next]]"]
        steps.append("[[say I was wrong: the check fails on mixed numbers.]]")
    return [
        *steps,
        f"[[write {source} {task.code}]]",
        f"[[run {_check(task)}]] [[say Done, and the test passes.]]",
    ]
