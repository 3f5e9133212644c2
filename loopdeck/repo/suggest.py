"""What a repository's own files suggest: its gate, its setup, its usual commands, the ignored files it needs."""

from __future__ import annotations

import posixpath
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.repo.ci import CiCommand, ci_commands
from loopdeck.repo.git import Git
from loopdeck.repo.packages import NEW_VENV, TASK_RUNNERS, Package, Project, packages, upwards, within

_LOCAL_SETTINGS = re.compile(r"\.env(\.(local|test|testing|dev|development))*|local_settings\.py|local\.properties")
_PYTHON_TOOLS = "python3?|pytest|tox|nox|coverage|ruff|mypy|flake8|pyright|pylint"
_LANGUAGES = {
    "python": f"{_PYTHON_TOOLS}|uv|poetry|pdm|pipenv|hatch",
    "node": "npm|npx|pnpm|yarn|bun|node|deno",
    "rust": "cargo",
    "go": "go|gotestsum|golangci-lint",
    "elixir": "mix",
    "java": r"mvn|gradle|\./gradlew|\./mvnw",
    "ruby": "bundle",
    "": r"make|just|task|sh|bash|dotnet|swift|composer|bazel|[\w.-]+/[\w./-]+",
}
"""The programs whose commands are taken from CI. The last row's may test any language."""
_TESTS = re.compile(r"\b(tests?|pytest|unittest|tox|nox|jest|vitest|mocha|rspec|nextest|gotestsum|verify)\b|_tests?\b")
_ALL_CHECKS = re.compile(
    r"(make|just|task|\S*gradlew?) (check|ci)\b|\S+ run ci$"
    r"|((ba)?sh |python3? )?\S*(\b|_)(ci|ci/run|checks?)(\.sh|\.py)?( -\S+)*$"
)
_TEST_STEP = re.compile(r"(?i)(run )?(the |all )?(unit )?(tests?|checks|test suite)")
_OTHER_CHECKS = re.compile(r"\b(check|lint|type-?check|mypy|flake8|pyright|pylint|eslint|tsc|clippy|vet)\b")
_NOT_TAKEN = re.compile(
    r"[$`|;<>&]|\b(install|sync|add|setup|deploy|publish|release|upload|push|e2e|playwright|cypress|docker|fix|write)\b"
    r"|^(npm|bun) ci\b|^(ba)?sh -c"
)
"""What depends on the CI system, or does more than check."""
_ELSEWHERE = re.compile(r"\s(--prefix|--cwd|--dir|-C|--filter|-w|--workspaces|--manifest-path)\b")
_RECURSIVE = re.compile(r"--workspaces\b|\s-ws\b|\bpnpm\b.*\s(-r|--recursive)\b|\b(turbo|lerna|workspaces) |run-many")


@frozen
class Suggestion:
    gate: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()


def suggest(root: Path, tracked: Collection[str], path: str | None = None) -> Suggestion:
    """CI's checks, then a test command for each package that those leave out. Programs are looked for on `path`."""
    project = Project(root, tracked)
    from_ci = ci_commands(project.text, tracked)
    found = [_with_installs(package, from_ci) for package in packages(project)]
    checks = list(_checks(project, from_ci, found, path))
    chosen = [check for check, is_test in checks if is_test]
    gate = [check for check, _ in checks]
    for package in found:
        if package.test and not any(_covers(project, each, package) for each in chosen):
            chosen.append(package)
            gate.append(package)
    return Suggestion(
        tuple(dict.fromkeys(within(each.folder, each.test) for each in gate)),
        tuple(within(each.folder, each.setup) for each in found if each.setup),
        tuple(dict.fromkeys(command for each in found for command in each.usual)),
    )


def _with_installs(package: Package, from_ci: Sequence[CiCommand]) -> Package:
    """Without a lock file, only CI says what a Python package's tests need."""
    own = (each.line for each in from_ci if each.folder == package.folder)
    installs = (re.fullmatch(r"(?:python3? -m )?pip3? install ([^$`|;&]+)", line) for line in own)
    wanted = dict.fromkeys(found[1] for found in installs if found and not re.fullmatch(r"-\S+ pip", found[1]))
    if package.language != "python" or not wanted or package.tools.endswith(" "):
        return package
    setup = f"{NEW_VENV} {' && .venv/bin/pip install -q '.join(wanted)}"
    return replace(package, setup=setup, tools=".venv/bin/", test=re.sub("^python3", ".venv/bin/python", package.test))


def _checks(
    project: Project, from_ci: Sequence[CiCommand], found: Sequence[Package], path: str | None
) -> Iterator[tuple[Package, bool]]:
    """CI's commands that only check and that can run on this machine, each with whether it runs tests."""
    folders = {folder for name in project.tracked for folder in upwards(posixpath.dirname(name))} if from_ci else ()
    seen = set()
    for command in from_ci:
        line = re.sub(r"^(\w+=\S* )+", "", command.line)
        own = command.line.removesuffix(line)
        program, folder = line.partition(" ")[0], command.folder
        language = next((name for name, programs in _LANGUAGES.items() if re.fullmatch(programs, program)), None)
        is_own_script = any(project.has(folder, posixpath.normpath(word)) for word in line.split()[:2])
        is_all = bool(_ALL_CHECKS.match(line) or (is_own_script and _TEST_STEP.fullmatch(command.step)))
        is_test = is_all or bool(_TESTS.search(line))
        if language is None or folder not in folders or _NOT_TAKEN.search(command.line) or (folder, line) in seen:
            continue
        tools = next((each.tools for each in found if each.folder == folder and each.tools), "")
        if tools and re.fullmatch(_PYTHON_TOOLS, program):
            runnable = tools + line
        elif program == "python":
            runnable = f"python3{line.removeprefix(program)}"
        elif project.has(folder, posixpath.normpath(program)) or shutil.which(program, path=path):
            runnable = line
        else:
            continue
        if is_test or _OTHER_CHECKS.search(line):
            seen.add((folder, line))
            is_lint = bool(_OTHER_CHECKS.search(line)) and not is_all and " test " not in f"{line} "
            yield Package(folder, language, " ".join([*command.variables, own + runnable])), is_test and not is_lint


def _covers(project: Project, chosen: Package, package: Package) -> bool:
    """Whether the command of `chosen` runs the package's tests. In doubt it does not: that only costs time."""
    if chosen.folder not in upwards(package.folder):
        return False
    text = _what_it_runs(project, chosen)
    if chosen.folder == package.folder:
        is_same = not chosen.language or package.language in ("", chosen.language)
        return is_same and not _ELSEWHERE.search(chosen.test)
    inner = package.folder.removeprefix(f"{chosen.folder}/")
    names = (inner, *(f"{outer}/*" for outer in upwards(inner)[1:-1]))
    said = re.sub(r"--ignore=\S+", "", text)
    if any(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", said) for name in names):
        return True
    return package.language == "node" and bool(_RECURSIVE.search(text))


def _what_it_runs(project: Project, chosen: Package) -> str:
    """The command, and the text of the scripts and targets that it names."""
    words, scripts = chosen.test.split(), project.scripts(chosen.folder)
    texts = [project.text(chosen.folder, posixpath.normpath(word)) for word in words if word.endswith(".sh")]
    if chosen.language == "node" and not _ELSEWHERE.search(chosen.test):
        texts += [scripts[word] for word in words if word in scripts]
    for name, tool in TASK_RUNNERS.items():
        if tool in words:
            rules = dict(re.findall(r"(?m)^([\w-]+)[ \t]*:(?!=)(.*(?:\n[ \t].*)*)", project.text(chosen.folder, name)))
            targets = [word for word in words if word in rules]
            for target in targets:
                targets += [word for word in dict.fromkeys(rules[target].split()) if word in rules.keys() - targets]
            texts += [rules[target] for target in targets]
    return "\n".join([chosen.test, *texts])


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
