"""A small history for when no repository is given. Each change brings a test and a line of the changelog."""

from tests.bench.replay.history import git

GATE = "python3 -m unittest"
TEST = """\
from unittest import TestCase

from pantry.{module} import *


class Test(TestCase):
    def test(self):
        self.assertTrue({claim})
"""
# The fourth rewrites a line of the first, and the fifth imports the second, which only the gate can tell.
CHANGES = (
    ("Convert grams to kilos", "units", "def kilos(grams):\n    return grams / 1000\n", "kilos(500) == 0.5"),
    ("Add up a basket", "basket", "def total(cents):\n    return sum(cents)\n", "total([1, 2]) == 3"),
    ("Tidy the names of items", "names", "def tidy(name):\n    return name.strip()\n", "tidy(' a') == 'a'"),
    ("Round kilos", "units", "def kilos(grams):\n    return round(grams / 1000, 2)\n", "kilos(1234) == 1.23"),
    (
        "Print a receipt",
        "receipt",
        "from pantry.basket import total\n\n\ndef receipt(cents):\n    return f'{total(cents)} cents'\n",
        "receipt([1, 2]) == '3 cents'",
    ),
    ("Find what has run out", "stock", "def is_out(count):\n    return count <= 0\n", "is_out(0)"),
)


def make(repo):
    git(repo.parent, "init", "-q", repo)
    entries = ""
    for title, module, code, claim in (("Start", "version", "NUMBER = 1\n", "NUMBER == 1"), *CHANGES):
        entries = f"- {title}.\n{entries}"
        files = {".gitignore": "__pycache__/\n", "CHANGELOG.md": f"# Changelog\n\n## Unreleased\n\n{entries}"}
        files |= {f"pantry/{module}.py": code, f"test_{module}.py": TEST.format(module=module, claim=claim)}
        for name, text in files.items():
            (repo / name).parent.mkdir(exist_ok=True)
            (repo / name).write_text(text)
        git(repo, "add", "-A")
        git(repo, "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "commit", "-qnm", title, "--no-gpg-sign")
