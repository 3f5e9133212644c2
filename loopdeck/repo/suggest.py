"""What a repository's own files suggest: its gate, its setup, its usual commands, the ignored files it needs."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from loopdeck.repo.git import Git
from loopdeck.text_file import FileFault, TextFile

_USUAL = ("test", "check", "lint", "typecheck", "build", "format", "fmt")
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
# Each row: the file that marks a project, its test command, and its other usual commands.
_OTHERS = (
    ("Cargo.toml", "cargo test", ("cargo build", "cargo check", "cargo clippy", "cargo fmt")),
    ("go.mod", "go test ./...", ("go test", "go build", "go vet")),
    ("mix.exs", "mix test", ("mix compile", "mix format")),
    ("gradlew", "./gradlew test", ()),
    ("pom.xml", "mvn -B test", ()),
    (".rspec", "bundle exec rspec", ()),
)
_LOCAL_SETTINGS = re.compile(r"\.env(\.(local|test|testing|dev|development))*|local_settings\.py|local\.properties")


@dataclass(frozen=True, slots=True)
class Suggestion:
    gate: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()


def suggest(root: Path, tracked: Collection[str]) -> Suggestion:
    parts = [_python(root, tracked), *_node(root, tracked)]
    parts += [Suggestion((test,), (), (test, *usual)) for name, test, usual in _OTHERS if name in tracked]
    # A task runner's test target is preferred, since that is the repository's own choice.
    runner = _task_runner(root, tracked)
    return Suggestion(
        runner.gate or tuple(command for part in parts for command in part.gate),
        tuple(command for part in parts for command in part.setup),
        tuple(dict.fromkeys(command for part in (runner, *parts) for command in part.usual)),
    )


def _text(path: Path) -> str:
    try:
        return TextFile.read(path).text
    except FileFault:
        return ""


def _task_runner(root: Path, tracked: Collection[str]) -> Suggestion:
    for name, tool in (("justfile", "just"), ("Justfile", "just"), ("GNUmakefile", "make"), ("Makefile", "make")):
        targets = re.findall(r"(?m)^([\w-]+)[ \t]*:(?!=)", _text(root / name)) if name in tracked else []
        if usual := tuple(f"{tool} {target}" for target in _USUAL if target in targets):
            return Suggestion(usual[:1] if {"test", "check"} & {*targets} else (), (), usual)
    return Suggestion()


def _python(root: Path, tracked: Collection[str]) -> Suggestion:
    tests = [name for name in tracked if re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name)]
    setup, run = next(((setup, run) for lock, setup, run in _PYTHON if lock in tracked), ("", ""))
    requirements = [name for name in ("requirements.txt", "requirements-dev.txt") if name in tracked]
    python = f"{run}python" if run else "python3"
    if requirements and not setup:
        setup = "python3 -m venv .venv && .venv/bin/pip install -q " + " ".join(f"-r {name}" for name in requirements)
        python = ".venv/bin/python"
    if not tests:
        return Suggestion(setup=(setup,) if setup else ())
    declared = "".join(_text(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini", *requirements))
    if "pytest" in declared or "unittest" not in _text(root / tests[0]):
        gate = f"{python} -m pytest"
    else:
        folder = PurePosixPath(tests[0]).parts[0]
        unpackaged = folder in ("test", "tests") and f"{folder}/__init__.py" not in tracked
        gate = f"{python} -m unittest" + (f" discover -s {folder}" if unpackaged else "")
    return Suggestion((gate,), (setup,) if setup else (), (gate,))


def _node(root: Path, tracked: Collection[str]) -> Iterator[Suggestion]:
    """Suggestions from the top `package.json` or, without one, from those in folders such as `web/`."""
    nested = sorted(name for name in tracked if re.fullmatch(r"\w[\w.-]*/package\.json", name))
    for name in ["package.json"] if "package.json" in tracked else nested:
        folder = name.removesuffix("package.json")
        try:
            scripts = dict(json.loads(_text(root / name))["scripts"])
        except (ValueError, LookupError, TypeError, RecursionError):
            scripts = {}
        setup, tool = next(((setup, tool) for lock, setup, tool in _NODE if folder + lock in tracked), ("", "npm"))
        test = f"{tool} run test" if tool == "bun" else f"{tool} test"
        has_tests = "test" in scripts and "no test specified" not in str(scripts["test"])
        gate, install = (f"(cd {folder[:-1]} && {command})" if folder else command for command in (test, setup))
        usual = [test if script == "test" else f"{tool} run {script}" for script in _USUAL if script in scripts]
        yield Suggestion((gate,) if has_tests else (), (install,) if setup else (), tuple(usual))


def local_settings_files(git: Git) -> tuple[str, ...]:
    """Ignored files that tests often need. Production settings are left out, since every lane could read them."""
    ignored = git.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return tuple(
        name for name in ignored if re.fullmatch(r"[\w./ -]+", name) and _LOCAL_SETTINGS.fullmatch(name.split("/")[-1])
    )


def junit_report(gate: Collection[str]) -> str:
    """The path of the JUnit report that a gate command names; empty if there is none."""
    found = (re.search(r"--junit-?(?:xml|file)[= ]([\w./-]+)", command) for command in gate)
    return next((match[1] for match in found if match and not match[1].startswith("/")), "")
