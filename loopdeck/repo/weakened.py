"""Detects changes that could make the gate easier to pass. It errs towards reporting, which costs only a review."""

from __future__ import annotations

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from loopdeck.model.frozen import frozen
from loopdeck.repo import diffs
from loopdeck.repo.gate_files import GateFiles
from loopdeck.repo.git import Git

TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|e2e|testdata)/|(^|/)test_[^/]*$|(^|/)tests?\.\w+$"
    r"|[._-](test|spec)s?\.\w+$|[a-z]Tests?\.\w+$"
)
GATE_SETUP = re.compile(
    r"(^|/)((GNU)?[Mm]akefile|\.?[Jj]ustfile|Taskfile\.ya?ml|Rakefile|conftest\.py|noxfile\.py|(site|user)customize\.py"
    r"|\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|\.cargo/config(\.toml)?|\.?clippy\.toml|nextest\.toml|\.rubocop\.yml"
    r"|[tj]sconfig[\w.-]*\.json|pyrightconfig\.json|\.?pylintrc|biome\.jsonc?|\.(eslint|prettier)ignore|\.shellcheckrc"
    r"|(vite|babel|ava)\.config\.\w+|(spec|test|rails)_helper\.rb|setupTests\.\w+|\.c8rc(\.json)?"
    r"|\.?(pytest|tox|mypy)\.(ini|toml)|\.?ruff\.toml|\.coveragerc|\.flake8|\.rspec|phpunit\.xml(\.dist)?"
    r"|(jest|vitest|playwright|cypress|karma|eslint)\.(config|conf|setup)\.\w+|\.(mocharc|eslintrc|nycrc)(\.\w+)?"
    r"|\.golangci\.\w+|\.pre-commit-config\.yaml|\.worktreeinclude)$|^\.(husky|githooks)/"
    r"|^(pytest|unittest)(\.py$|/)"
)
MANIFESTS = ("package.json", "pyproject.toml", "setup.cfg")
PACKAGING = ("poetry", "uv", "pdm", "setuptools", "metadata", "options")
SKIP = re.compile(
    r"\bmark\.(skip|xfail)|\b(pytest|unittest)\.(skip|xfail|importorskip|expectedFailure)|@(skip|expectedFailure)"
    r"|\bskipTest\(|\bSkipTest\b|\b(it|test|describe|context|suite|this)\.(skip|only|todo|failing)\b"
    r"|\b[xf](it|describe)\(|\bxtest\(|\bskip: *true|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|^skip\b"
)
TEST = re.compile(r"\bdef test|\bfunc Test|#\[(\w+::)?test\b|@[Tt]est\b|^(it|test|specify)[ (.]")
ASSERTION = re.compile(r"\bassert|\bexpect\b|\.should\b|\braises\(|\brequire\.\w+\(|\bt\.(Error|Fatal)", re.IGNORECASE)
EARLY_EXIT = re.compile(r"^(return;?|(sys\.|process\.|os\._)?exit[ (]0\)?;?)$")
TEST_AID = re.compile(
    r"(helper|util|support|common|check|expect|golden|fixture)[^/]*(/|$)|\.(snap|json|ya?ml|txt|csv|out|sh)$"
)
TABLE_ROW = re.compile(r"[(\[{].*[)\]}],$|@pytest\.mark\.parametrize|(expected|want)\w* *:?=", re.IGNORECASE)
COMMENT = ("# ", "//", "/*", "* ")


@frozen
class _Edit:
    path: str
    deleted: bool
    is_new: bool
    removed: list[str]
    added: list[str]


def weakenings(git: Git, base: str, commit: str, gates: Sequence[str] = ()) -> list[str]:
    """One sentence for each way in which `commit` deletes, skips or weakens tests or changes the gate's set-up."""
    touched = git.touched(base, commit)
    scripts = GateFiles(git, base, touched, TEST_PATH.search).of(gates) if touched and any(gates) else set()
    reasons = [
        f"changes the gate's set-up in {path}"
        for path in touched
        if GATE_SETUP.search(path)
        or path in scripts
        or (PurePosixPath(path).name in MANIFESTS and _tooling(git, base, path) != _tooling(git, commit, path))
    ]
    tests = [path for path in touched if TEST_PATH.search(path) or path.endswith(".rs")]
    return [*reasons, *_weakened(_edits(git, base, commit, tests))] if tests else reasons


def _weakened(edits: Sequence[_Edit]) -> Iterator[str]:
    # Count lines across all files, so that a line that only moved is not reported.
    added = Counter(line for edit in edits for line in edit.added)
    removed = Counter(line for edit in edits for line in edit.removed)
    for edit in edits:
        lost = [line for line in edit.removed if removed[line] > added[line]]
        new = [line for line in edit.added if added[line] > removed[line]]
        is_aid = (lost or new) and TEST_AID.search(edit.path) and not any(map(TEST.search, new))
        if edit.deleted and TEST_PATH.search(edit.path):
            yield f"deletes {edit.path}"
        elif any(map(SKIP.search, new)) or (not edit.is_new and any(map(EARLY_EXIT.match, new))):
            yield f"skips tests in {edit.path}"
        elif any(map(TEST.search, lost)):
            yield f"removes a test from {edit.path}"
        elif any(map(ASSERTION.search, lost)):
            yield f"removes or changes an assertion in {edit.path}"
        elif not edit.is_new and TEST_PATH.search(edit.path) and (is_aid or any(map(TABLE_ROW.match, lost))):
            yield f"changes what tests expect in {edit.path}"


def _edits(git: Git, base: str, commit: str, paths: Sequence[str]) -> list[_Edit]:
    edits = []
    for file in diffs.changed_files(git, base, commit, paths):
        # Diff as text whatever the attributes say, since `-diff` in .gitattributes would hide every line.
        text = "" if diffs.SUBMODULE in file.modes else diffs.hunks(git, *file.blobs)
        edits.append(_Edit(file.path, file.status == "D", file.status == "A", _lines(text, "-"), _lines(text, "+")))
    return edits


def _lines(text: str, sign: str) -> list[str]:
    lines = (" ".join(line[1:].split()) for line in text.split("\n") if line.startswith(sign))
    return [line for line in lines if line and not line.startswith(COMMENT)]


def _tooling(git: Git, commit: str, path: str) -> object:
    """The part of a manifest that configures tests and linters, without its dependencies."""
    text = git.run("cat-file", "blob", f"{commit}:{path}").text.removeprefix("\ufeff")
    try:
        if path.endswith(".json"):
            return [json.loads(text or "{}").get(key) for key in ("scripts", "jest", "mocha", "ava", "eslintConfig")]
        if path.endswith(".toml"):
            return {name: table for name, table in tomllib.loads(text).get("tool", {}).items() if name not in PACKAGING}
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections() if not name.startswith(PACKAGING)}
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text
