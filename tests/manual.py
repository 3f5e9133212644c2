"""Follows a page of the manual as a reader would: runs its commands in order, in a shell, on the project `shop`.

docs/contributing.md says what the word after a code block's language means.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress

from loopdeck.cli.client import NoDeck, call
from loopdeck.providers.registry import BUILT_IN
from loopdeck.store.paths import DeckPaths
from tests.reference import DOCS
from tests.support import commit, loopdeck, wait_until

README = DOCS.parent / "README.md"
FENCE = re.compile(r"(?ms)^```(.*?)\n(.*?)^```$")


def _a_test(module, expression):
    head = f"import unittest\n\nimport {module}\n\n\nclass Test(unittest.TestCase):\n"
    return f"{head}    def test(self):\n        self.assertTrue({expression})\n"


SHOP = {
    ".gitignore": "__pycache__/\n",
    "Makefile": "test:\n\tpython3 -m unittest -q\n",
    "totals.py": "def total(prices):\n    return sum(prices)\n",
    "tests/__init__.py": "",
    "tests/test_sums.py": _a_test("totals", "totals.total([1, 2]) == 3"),
}
WORK = {
    "Round totals to cents": {
        "totals.py": "def total(prices):\n    return round(sum(prices), 2)\n",
        "tests/test_totals.py": _a_test("totals", "totals.total([0.1, 0.2]) == 0.3"),
    },
    "Print a receipt": {"receipt.py": "def lines(items):\n    return [*items, 'total']\n"},
    "Fix the login redirect": {"auth.py": "def after_login(url):\n    return url\n"},
    "Add sales tax": {"tax.py": "RATE = 0.2\n"},
    "Skip blank lines": {
        "importer.py": "def rows(text):\n    return text.split()\n",
        "tests/test_importer.py": _a_test("importer", "importer.rows(' a ') == ['a']"),
    },
}
"""The files that an agent writes when its prompt has these words."""
VERDICT = "VERDICT: PASS\nCriterion 1: met - I have read it"


def _scripts():
    scripts = {"You are the reviewer": f"[[say {VERDICT}]]"}
    for words, files in WORK.items():
        asks = "[[permit make test]]" if "login" in words else ""
        writes = "".join(f"[[write {name} {text}]]" for name, text in files.items())
        # A lane's prompt names other tasks further down.
        scripts[rf"\A(?!Lane: )(?s:.*){words}|\ALane: .*{words}"] = f"{asks}{writes}[[say Done.]]"
    return json.dumps(scripts)


def blocks(page):
    """Each code block, as its language with the word after it, and its text."""
    return FENCE.findall(page.read_text())


def lines_of(block):
    return [line for line in block.replace("\\\n", "").splitlines() if line.strip()]


class Reader:
    def __init__(self, repo, home):
        self.repo, self.config, self.programs = repo, home / ".config/loopdeck/config.toml", home / "bin"
        self.printed = ""
        self.programs.mkdir()
        self.env = {**os.environ, "PATH": f"{self.programs}:{os.environ['PATH']}"}
        self.install("loopdeck", f'exec {shlex.quote(sys.executable)} -P -m loopdeck "$@"')
        self.install("python3", f'exec {shlex.quote(sys.executable)} -S "$@"')
        commit(repo, SHOP, "Open the shop")

    def install(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def save(self, settings):
        self.config.parent.mkdir(parents=True, exist_ok=True)
        with self.config.open("a") as file:
            file.write(settings)

    def use_the_standin(self):
        """Make it the default provider, and hide the real CLIs of whoever runs the tests."""
        (scripts := self.programs / "scripts.json").write_text(_scripts())
        self.env["LOOPDECK_STANDIN"] = str(scripts)
        self.save('provider = "standin"\n')
        for name in BUILT_IN:
            self.save(f'providers.{name}.program = "{self.programs / name}"\n')

    def follow(self, page, kind="sh", instead=()):
        """Run the page's blocks of one kind. `instead` has pairs of its words and those that this test needs."""
        for language, text in blocks(page):
            if language == "toml saved":
                self.save(text)
            for line in lines_of(text) if language == kind else ():
                for theirs, ours in instead:
                    line = line.replace(theirs, ours)
                self._run(line)
                if line.startswith("loopdeck run"):
                    # Without a terminal that returns at once. This follows the same loop to its closeout.
                    self._run("loopdeck run --headless")
                wait_until(self._is_at_rest, self.status)

    def _run(self, line):
        """Whatever it asks on its standard input gets a yes."""
        done = subprocess.run(
            line, shell=True, cwd=self.repo, env=self.env, input="y\n", capture_output=True, text=True, timeout=240
        )
        self.printed += f"$ {line}\n{done.stdout}{done.stderr}"
        assert done.returncode == 0, self.printed

    def status(self):
        with suppress(NoDeck):
            return call(DeckPaths.find(self.repo), "status")

    def _is_at_rest(self):
        """A reader goes on once each agent has finished or asks something, and each goal waits for its merge."""
        status = self.status() or {"agents": [], "goals": []}
        return all(map(self._rests, status["agents"])) and all(goal["state"] == "ready" for goal in status["goals"])

    def _rests(self, agent):
        # The only dialog on a page is gone once it is answered, and the guide's own CLI has no patterns at its start.
        states = ["idle"] if "$ loopdeck answer" in self.printed else ["idle", "permission"]
        return agent["caught_up"] and agent["state"] in (["unknown"] if agent["provider"] == "mycli" else states)


@contextmanager
def reading(repo, home):
    reader = Reader(repo, home)
    try:
        yield reader
    finally:
        loopdeck(repo, "stop", env=reader.env, check=False)
