"""Finds the tests that a change stops from running without taking them out, as when their suite no longer loads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from loopdeck.repo.git import Git
from loopdeck.repo.junit import ReportedTest, without_parameters
from loopdeck.repo.weakened import TEST_PATH

_COMPLAINT = re.compile(r"(?i)(\x1b\[[\d;]*m|\W)*(fail|error|not ok)")
_QUOTED = re.compile(r"""(['"`])(.+?)\1""")


def vanished(
    git: Git, base: str, commit: str, before: Sequence[ReportedTest], after: Sequence[ReportedTest]
) -> tuple[str, ...]:
    """Not those that the change deletes, renames or moves in a test file, or gives other parameters."""
    still = {_family(test) for test in after if without_parameters(test.name) != test.name}
    now = set(after)
    missing = [test for test in before if test not in now and _family(test) not in still]
    if not missing:
        return ()
    files = [path for path in git.touched(base, commit) if TEST_PATH.search(path) or path.endswith(".rs")]
    old, new = _titles(git, base, files), _titles(git, commit, files)
    appeared = {ending for test in now - set(before) for ending in _endings(test)}

    def is_meant(test: ReportedTest) -> bool:
        title = next((ending for ending in _endings(test) if ending in old), "")
        return bool(title) and (new[title] < old[title] or title in appeared)

    return tuple(dict.fromkeys(test.id for test in missing if not is_meant(test)))


def never_loaded(git: Git, base: str, commit: str, after: Sequence[ReportedTest], output: str) -> tuple[str, ...]:
    """The new test files that the runner's output complains of, and that have no test in the report."""
    added = git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, commit, "--")
    complaints = "\n".join(line for line in output.splitlines() if _COMPLAINT.match(line))
    named = [path for path in added if TEST_PATH.search(path) and PurePosixPath(path).name in complaints]
    ran = {ending for test in after for ending in _endings(test)} if named else set()
    return tuple(path for path in named if not ran & _titles(git, commit, [path]).keys())


def _family(test: ReportedTest) -> tuple[str, str]:
    return test.classname, without_parameters(test.name)


def _endings(test: ReportedTest) -> list[str]:
    """What its title may be, longest first: reporters put the titles of its groups in front."""
    name = without_parameters(test.name)
    return [name, *(name[gap.end() :] for gap in re.finditer(r" |::", name))]


def _titles(git: Git, commit: str, files: Sequence[str]) -> Counter[str]:
    """All in these files that could be a test's title: the quoted texts, and the names that are followed by `(`."""
    text = "\n".join(git.run("cat-file", "blob", f"{commit}:{path}").text for path in files)
    return Counter([*(" ".join(found[2].split()) for found in _QUOTED.finditer(text)), *re.findall(r"(\w+)\(", text)])
