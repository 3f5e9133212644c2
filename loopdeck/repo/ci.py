"""The commands that a repository's own CI runs on a change, as far as they can be read without running it."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import yaml

from loopdeck.model.frozen import frozen

_YAML_FILES = re.compile(
    r"(\.(github|gitea|forgejo)/workflows/[^/]+|\.gitlab-ci|\.gitlab/ci/[^/]+|\.circleci/config|\.?azure-pipelines"
    r"|bitbucket-pipelines|\.travis|\.drone|\.woodpecker(/[^/]+)?|\.buildkite/pipeline)\.ya?ml"
)
_SCRIPT_KEYS = ("before_script", "install", "run", "script", "bash", "command", "commands")
_FOLDER_KEYS = ("working-directory", "working_directory", "workingDirectory")
_CHANGE_EVENTS = {"push", "pull_request", "merge_group", "workflow_call"}
_NOT_A_CHECK = re.compile(r"(?i)deploy|publish|release|upload|nightly|bench|e2e|fuzz")
_SHELL_BLOCK = re.compile(r"(?m)^\s*(if|for|while|case|until)\s|<<")
_JENKINS = re.compile(r"""\bsh\s*\(?\s*(?:script:\s*)?('''|\"\"\"|'|")(.*?)\1""", re.DOTALL)
_MAX_NODES = 20_000
"""YAML's aliases can make a small file stand for an endless one."""


@frozen
class CiCommand:
    line: str = ""
    folder: str = ""
    variables: tuple[str, ...] = ()
    """Each as `NAME=value`, quoted for the shell."""
    step: str = ""
    """The name of the step that runs it."""


def ci_commands(read: Callable[[str], str], tracked: Collection[str]) -> list[CiCommand]:
    found: list[CiCommand] = []
    for name in sorted(filter(_YAML_FILES.fullmatch, tracked)):
        try:
            # This loader makes every value a text, so `on` stays a word.
            document = yaml.load(read(name), yaml.BaseLoader)
            if isinstance(document, dict) and _runs_on_changes(document):
                found += list(_walk(document, CiCommand(), iter(range(_MAX_NODES))))
        except (yaml.YAMLError, RecursionError):
            continue
    if "Jenkinsfile" in tracked and not re.search(r"\bdir\s*\(", text := read("Jenkinsfile")):
        found += [command for match in _JENKINS.finditer(text) for command in _split(match[2], CiCommand())]
    return list(dict.fromkeys(found))


def _runs_on_changes(workflow: dict[str, object]) -> bool:
    events = workflow.get("on", "push")
    names = {str(name) for name in events} if isinstance(events, dict | list) else {str(events)}
    if isinstance(events, dict) and isinstance(push := events.get("push"), dict) and set(push) == {"tags"}:
        names.remove("push")
    return bool(names & _CHANGE_EVENTS)


def _walk(node: object, within: CiCommand, budget: Iterator[int]) -> Iterator[CiCommand]:
    if next(budget, None) is None:
        return
    if isinstance(node, list):
        for child in node:
            yield from _walk(child, within, budget)
    elif isinstance(node, dict) and _can_run_here(node):
        within = _inside(node, within)
        scripts = [node[key] for key in _SCRIPT_KEYS if key in node]
        lines = [line for script in scripts for line in (script if isinstance(script, list) else [script])]
        step = replace(within, step=str(node.get("name", "")))
        yield from _split("\n".join(line for line in lines if isinstance(line, str)), step)
        for key, child in node.items():
            if key not in ("with", "strategy", "on") and not _NOT_A_CHECK.search(key):
                yield from _walk(child, within, budget)


def _can_run_here(job: dict[str, object]) -> bool:
    """Not a job that needs a database or another system, that may fail, or that someone starts by hand."""

    def value(*keys: str) -> str:
        return " ".join(found for key in keys if isinstance(found := job.get(key), str))

    is_optional = "true" in value("continue-on-error", "allow_failure") or value("when") == "manual"
    is_elsewhere = re.search(r"(?i)windows|macos", value("runs-on")) or re.search(
        r"(?i)==\s*'(windows|macos)", value("if")
    )
    return not ("services" in job or is_optional or is_elsewhere or _NOT_A_CHECK.search(value("stage")))


def _inside(node: dict[str, object], within: CiCommand) -> CiCommand:
    defaults = node.get("defaults")
    for place in (defaults.get("run") if isinstance(defaults, dict) else None, node):
        for key in _FOLDER_KEYS:
            if isinstance(place, dict) and isinstance(folder := place.get(key), str):
                # CircleCI names the checkout itself as `~/project`.
                within = replace(within, folder=_joined("", re.sub(r"^~/[^/]*/?", "", folder)))
    for key in ("env", "variables", "environment"):
        if isinstance(given := node.get(key), dict):
            plain = [
                f"{name}={shlex.quote(value)}"
                for name, value in given.items()
                if name.isidentifier() and isinstance(value, str) and re.fullmatch(r"[\w.,:=/ -]+", value)
            ]
            within = replace(within, variables=(*within.variables, *plain))
    return within


def _split(script: str, within: CiCommand) -> Iterator[CiCommand]:
    if _SHELL_BLOCK.search(script):
        return
    for line in script.replace("\\\n", " ").splitlines():
        line, here = re.sub(r"(^|\s)#.*", "", line).strip(), within
        is_subshell = line.startswith("(") and line.endswith(")")
        for part in (line[1:-1] if is_subshell else line).split("&&"):
            part = " ".join(part.split())
            if part.startswith("cd "):
                here = replace(here, folder=_joined(here.folder, part[3:].strip("'\"")))
            elif part:
                yield replace(here, line=part)
        within = within if is_subshell else here


def _joined(folder: str, more: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, more))
    return "" if path == "." else path
