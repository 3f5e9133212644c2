"""Finds the files that commands run or read as their rules, through the scripts that those call in turn.

It reads commands and does not run them, so it errs towards too many, which costs only a review.
"""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from loopdeck.repo.git import Git
from loopdeck.repo.trees import listing_of

MAX_SCRIPTS = 200
_RUNS = re.compile(
    r"\.|run|source|include|(ba|z|da|k)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|Rscript|bats"
)
_BEFORE_A_COMMAND = re.compile(
    r"\w+=.*|if|then|else|elif|do|while|until|!|exec|env|time|timeout|\d+s?|command|xargs|npx"
)
_HAS_NO_RULES = ("test", "[", "[[", "ls", "echo", "printf", "stat", "wc", "rm", "touch", "mkdir")
"""A file that is given to one of these is what the check is about, not its rule."""
_SEARCHES = ("grep", "egrep", "rg")
"""So is a file that these search. Only a flag names a file of patterns."""
_RULES_FLAG = re.compile(r"-[a-zA-Z]*f|-c|--(file|config\S*|rc\S*|rules?\S*|require|import|project|baseline|settings)")
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "rake": ("Rakefile",),
    "pre-commit": (".pre-commit-config.yaml",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_IS_RECIPE = re.compile(r"(^|/)((GNU)?[Mm]akefile|\.?[Jj]ustfile|tox\.ini)$|\.(mk|ya?ml)$")
_PROGRAM = re.compile(r"\.(py|[cm]?[jt]s|rb|pl|php|lua|R)$")
_SHELL = re.compile(r"\.((ba|z|k)?sh|bats)$|(^|/)[^./]+$")
_OF_CHECKS = re.compile(r"check|test|lint|verif|valid|assert|expect|gate|helper|rule|(^|/)(ci|scripts?|tools?)/", re.I)
_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+)?import\s+([\w.]+)")
_ENDINGS = ("", ".py", "/__main__.py", "/__init__.py", ".js", ".mjs", ".cjs", ".ts", ".rb")


class GateFiles:
    def __init__(self, git: Git, base: str, added: Sequence[str], is_test: Callable[[str], object]) -> None:
        self._git, self._base, self._is_test = git, base, is_test
        self._listing = listing_of(git, base)
        self._paths = {*self._listing, *added}
        self._folders = {""}
        """Where a relative name may start from."""

    def of(self, commands: Sequence[str]) -> set[str]:
        found, waiting = set[str](), [path for command in commands for path in self._in_shell(command)]
        # The program of `python -c` or `node -e` is in the command itself.
        inline = (code for command in commands for _, code in re.findall(r"""\s-[ce] (["'])(.+?)\1""", command, re.S))
        waiting += [path for code in inline for path in self._in_program("", code.replace(";", "\n"))]
        scripts = 0
        while waiting:
            if (path := waiting.pop(0)) not in found:
                found.add(path)
                if path in self._listing and (scripts := scripts + 1) <= MAX_SCRIPTS:
                    waiting += self._in_file(path)
        # Only the scripts in a manifest are rules, and those are compared elsewhere.
        return {path for path in found if posixpath.basename(path) != "package.json"}

    def _in_file(self, path: str) -> Iterator[str]:
        text, folder = self._git.run("cat-file", "blob", f"{self._base}:{path}").text[:200_000], posixpath.dirname(path)
        self._folders.add(folder)
        if self._listing[path].startswith("120000"):
            yield from self._files(text)
        elif posixpath.basename(path) == "package.json":
            with suppress(ValueError, AttributeError, TypeError):
                yield from self._in_shell("\n".join(json.loads(text).get("scripts", {}).values()), only_run=True)
        elif _IS_RECIPE.search(path):
            yield from self._in_shell(
                re.sub(r"(?m)^\s*(?:[-@+]\s*)*(?:(?:entry|commands|run|cmd)\s*[:=])?", "", text), only_run=True
            )
        elif _PROGRAM.search(path) or re.match(r"#!.*(python|node|ruby|perl)", text):
            yield from self._in_program(path, text)
        elif _SHELL.search(path):
            yield from self._in_shell(text)

    def _in_program(self, path: str, text: str) -> Iterator[str]:
        """The code that it imports is the product under test, unless its name or its folder says otherwise."""
        modules = (name for parent, child in _IMPORT.findall(text) for name in (parent, f"{parent}.{child}"))
        for module in filter(None, (name.strip(".").replace(".", "/") for name in modules)):
            yield from filter(_OF_CHECKS.search, self._files(module, _ENDINGS))
        if _OF_CHECKS.search(path) or "/" not in path:
            for _, quoted in re.findall(r"""(["'`])([^"'`\n]{1,300})\1""", text):
                files = self._in_shell(quoted, only_run=True) if " " in quoted else self._files(quoted, _ENDINGS)
                is_import = quoted.startswith(".")
                yield from (
                    each for each in files if _OF_CHECKS.search(each) or not (is_import and _PROGRAM.search(each))
                )

    def _in_shell(self, text: str, *, only_run: bool = False) -> Iterator[str]:
        """With `only_run`, plain arguments do not count: a build recipe names every source file."""
        text = re.sub(r"(?m)(^|\s)#.*$", "", text.replace("\\\n", " "))
        text = re.sub(r"\$\(dirname [^)]*\)|\$\{[^}]*\}|\$\(\w+\)(?=/)", "$DIR", text).replace("$(MAKE)", "make")
        for command in re.split(r"[;&|()`\n{}]", re.sub(r"""["']""", "", text)):
            words = re.sub(r">+\s*\S+", "", command).replace("<", " < ").split()
            while words and _BEFORE_A_COMMAND.fullmatch(words[0]):
                yield from self._files(words.pop(0).partition("=")[2])
            if words and words[0] not in _HAS_NO_RULES:
                yield from self._in_command([part for word in words for part in word.split("=")], only_run)

    def _in_command(self, words: list[str], only_run: bool) -> Iterator[str]:
        runs_next = True
        for before, word in zip(("", *words), words, strict=False):
            if before in ("cd", "pushd", "-C", "--prefix", "--cwd"):
                self._folders |= {posixpath.normpath(posixpath.join(each, word)) for each in list(self._folders)[:20]}
            elif before == "-m":
                yield from self._files(word.replace(".", "/"), _ENDINGS)
                runs_next = False
            elif before == "run-parts":
                yield from self._files(f"{word.rstrip('/')}/*")
            elif _RULES_FLAG.fullmatch(before):
                yield from self._files(word)
            elif runs_next and not word.startswith("-"):
                yield from self._files(word)
                runs_next = False
            elif words[0] not in _SEARCHES:
                yield from (path for path in self._files(word) if self._is_read_as_rule(path, only_run))
            is_run = before and words[0] not in (*_SEARCHES, "cd") and not only_run
            if is_run and _OF_CHECKS.search(f"{word}/") and re.fullmatch(r"\w[\w./-]*", word):
                # A folder of checks, given to what runs them.
                yield from self._files(f"{word.rstrip('/')}/*")
            runs_next = runs_next or (bool(_RUNS.fullmatch(posixpath.basename(word))) and (word != "." or not before))
        for word in words:
            yield from (path for name in _RECIPES.get(word, ()) for path in self._files(name))

    def _is_read_as_rule(self, path: str, only_run: bool) -> bool:
        if path.endswith(".sh") or only_run:
            return path.endswith(".sh")
        # A new file that is only read is the work's result, and a program that is only read is what is checked.
        is_subject = path not in self._listing or (_PROGRAM.search(path) and not _OF_CHECKS.search(path))
        return bool(self._is_test(path) or not is_subject)

    def _files(self, word: str, endings: Sequence[str] = ("",)) -> list[str]:
        name = re.sub(r"^.*\$\w+/", "", word)
        places = {posixpath.normpath(posixpath.join(folder, name)) for folder in self._folders} if name else set()
        if "*" not in name:
            return [place + ending for place in places for ending in endings if place + ending in self._paths]
        # A pattern for a test suite or for source files is no rule. Weakened tests are found by their contents.
        matched = (path for path in self._listing if any(fnmatchcase(path, place) for place in places))
        return [
            path for path in matched if path.endswith(".sh") or (_OF_CHECKS.search(path) and not self._is_test(path))
        ]
