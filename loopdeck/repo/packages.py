"""The packages of a repository, each with the commands that its language would install and test it by."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from loopdeck.model.frozen import frozen
from loopdeck.text_file import FileFault, TextFile

USUAL = ("test", "check", "lint", "typecheck", "build", "format", "fmt")
NEW_VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
TASK_RUNNERS = {"justfile": "just", "Justfile": "just", "GNUmakefile": "make", "Makefile": "make"}
# Each row: a lock file, the command that installs from it, and the prefix that runs a tool from that install.
_PYTHON = (
    ("uv.lock", "uv sync --frozen", "uv run "),
    ("poetry.lock", "poetry install", "poetry run "),
    ("pdm.lock", "pdm sync", "pdm run "),
    ("Pipfile.lock", "pipenv sync --dev", "pipenv run "),
)
_NODE = (
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm"),
    ("yarn.lock", "yarn install --frozen-lockfile", "yarn"),
    ("bun.lock", "bun install --frozen-lockfile", "bun"),
    ("package-lock.json", "npm ci", "npm"),
)
# Each row: the file that marks a package, its language, its test command, and its other usual commands.
_OTHERS = (
    ("Cargo.toml", "rust", "cargo test", ("cargo build", "cargo check", "cargo clippy", "cargo fmt")),
    ("go.mod", "go", "go test ./...", ("go test", "go build", "go vet")),
    ("mix.exs", "elixir", "mix test", ("mix compile", "mix format")),
    ("gradlew", "java", "./gradlew test", ()),
    ("pom.xml", "java", "mvn -B test", ()),
    (".rspec", "ruby", "bundle exec rspec", ()),
)
_WORKSPACE = {"Cargo.toml": "[workspace", "mix.exs": "apps_path", "pom.xml": "<modules>"}
"""With this in a manifest, its command also tests the packages below it."""
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.[^/]+|node_modules|vendor|third[_-]party|(__)?fixtures?(__)?|testdata|tests?|examples?|templates?)(/|$)"
)


@frozen
class Package:
    folder: str
    language: str
    """Empty for a task runner, whose targets may test any."""
    test: str = ""
    setup: str = ""
    usual: tuple[str, ...] = ()
    tools: str = ""
    """What goes before the name of a Python tool that `setup` installs."""


@dataclass(frozen=True)
class Project:
    root: Path
    tracked: Collection[str]

    def has(self, folder: str, name: str) -> bool:
        return posixpath.join(folder, name) in self.tracked

    def text(self, *parts: str) -> str:
        try:
            return TextFile.read(self.root.joinpath(*parts)).text if posixpath.join(*parts) in self.tracked else ""
        except FileFault:
            return ""

    def manifest(self, folder: str) -> dict[str, object]:
        try:
            return dict(json.loads(self.text(folder, "package.json")))
        except (ValueError, TypeError, RecursionError):
            return {}

    def scripts(self, folder: str) -> dict[str, str]:
        found = self.manifest(folder).get("scripts")
        return {name: str(script) for name, script in found.items()} if isinstance(found, dict) else {}

    def folders_with(self, *names: str) -> list[str]:
        found = {folder for name in names for folder in self._folders.get(name, ())}
        return sorted(folder for folder in found if not _NOT_THE_PRODUCT.search(folder))

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folder, name in map(posixpath.split, self.tracked):
            found.setdefault(name, []).append(folder)
        return found


def packages(project: Project) -> list[Package]:
    """Outer folders first, and in each its task runner first, since that is the repository's own choice."""
    found = [*_task_runners(project), *_python(project), *_node(project), *_others(project)]
    return sorted(found, key=lambda package: package.folder)


def within(folder: str, command: str) -> str:
    return f"(cd {shlex.quote(folder)} && {command})" if folder else command


def upwards(folder: str) -> list[str]:
    """The folder, then each above it, up to the repository's top."""
    return [folder, *upwards(posixpath.dirname(folder))] if folder else [""]


def _task_runners(project: Project) -> Iterator[Package]:
    for folder in project.folders_with(*TASK_RUNNERS):
        for name, tool in TASK_RUNNERS.items():
            targets = re.findall(r"(?m)^([\w-]+)[ \t]*:(?!=)", project.text(folder, name))
            if usual := tuple(f"{tool} {target}" for target in USUAL if target in targets):
                yield Package(folder, "", usual[0] if {"test", "check"} & {*targets} else "", usual=usual)
                break


def _python(project: Project) -> Iterator[Package]:
    marks = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile.lock")
    marked = project.folders_with(*marks)
    tests: dict[str, list[str]] = {folder: [] for folder in ("", *marked)}
    for name in sorted(project.tracked):
        if re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name):
            folder = next(folder for folder in upwards(posixpath.dirname(name)) if folder in tests)
            if folder not in marked and "unittest" in project.text(name):
                folder = _found_from(project, name)
            tests.setdefault(folder, []).append(name.removeprefix(f"{folder}/"))
    for folder, own in tests.items():
        if folder and not own:
            continue
        setup, tools = next(((setup, run) for lock, setup, run in _PYTHON if project.has(folder, lock)), ("", ""))
        requirements = [name for name in ("requirements.txt", "requirements-dev.txt") if project.has(folder, name)]
        if requirements and not setup:
            setup, tools = " ".join([NEW_VENV, *(f"-r {name}" for name in requirements)]), ".venv/bin/"
        elif not setup and any(project.has(outer, "uv.lock") for outer in upwards(folder)):
            setup, tools = _PYTHON[0][1:]
        python = f"{tools}python" if tools else "python3"
        declared = "".join(
            project.text(folder, name) for name in ("pyproject.toml", "setup.cfg", "tox.ini", *requirements)
        )
        if not own:
            test = ""
        elif "pytest" in declared or "unittest" not in project.text(folder, own[0]):
            # The packages below have their own dependencies, and test modules whose names may clash.
            inner = [each for each in tests if tests[each] and folder in upwards(each)[1:]]
            ignored = (shlex.quote(f"--ignore={each.removeprefix(f'{folder}/')}") for each in inner)
            test = " ".join([f"{python} -m pytest", *ignored])
        else:
            top = PurePosixPath(own[0]).parts[0]
            unpackaged = top in ("test", "tests") and not project.has(folder, f"{top}/__init__.py")
            test = f"{python} -m unittest" + (f" discover -s {top}" if unpackaged else "")
        yield Package(folder, "python", test, setup, (test,) if test else (), tools)


def _found_from(project: Project, test: str) -> str:
    """The folder from which unittest finds a test, since it does not look into folders without `__init__.py`."""
    start = re.sub(r"(^|/)tests?(/.*|$)", "", posixpath.dirname(test))
    folder = next((each for each in upwards(start) if not project.has(each, "__init__.py")), "")
    return "" if _NOT_THE_PRODUCT.search(folder) else folder


def _node(project: Project) -> Iterator[Package]:
    for folder in project.folders_with("package.json"):
        scripts, manifest = project.scripts(folder), project.manifest(folder)
        has_tests = "test" in scripts and "no test specified" not in scripts["test"]
        # A workspace's packages are installed from its top.
        tops = [each for each in upwards(folder) if each == folder or _is_workspace(project, each)]
        locks = ((top, setup, tool) for top in tops for lock, setup, tool in _NODE if project.has(top, lock))
        needs = has_tests and bool({"dependencies", "devDependencies"} & manifest.keys())
        unlocked = "npm install --no-package-lock" if needs or "workspaces" in manifest else ""
        top, setup, tool = next(locks, (tops[-1], unlocked, "npm"))
        test = f"{tool} run test" if tool == "bun" else f"{tool} test"
        usual = tuple(test if script == "test" else f"{tool} run {script}" for script in USUAL if script in scripts)
        yield Package(folder, "node", test if has_tests else "", setup if top == folder else "", usual)


def _is_workspace(project: Project, folder: str) -> bool:
    return project.has(folder, "pnpm-workspace.yaml") or "workspaces" in project.manifest(folder)


def _others(project: Project) -> Iterator[Package]:
    for name, language, test, usual in _OTHERS:
        folders = project.folders_with(name)
        tops = {folder for folder in folders if name in _WORKSPACE and _WORKSPACE[name] in project.text(folder, name)}
        for folder in folders:
            if project.has(folder, "Cargo.lock") or not tops.intersection(upwards(folder)[1:]):
                whole = f"{test} --workspace" if language == "rust" and folder in tops else test
                yield Package(folder, language, whole, usual=(test, *usual))
