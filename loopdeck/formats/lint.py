"""The protocol's published rules for a charter, a queue and LOOP.md, as far as they need no network."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopdeck.formats import loopmd
from loopdeck.formats.charter import keys, read_charter
from loopdeck.formats.keyed import KeyedFile, parse_keyed
from loopdeck.formats.layout import number_in
from loopdeck.formats.names import PLACEHOLDER, read_time, table_cells
from loopdeck.formats.rundir import queue_rows
from loopdeck.formats.selectors import parse_exclude
from loopdeck.formats.standing import read_pinned
from loopdeck.model.charter import Charter, excluded_label
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.task import Board, id_key
from loopdeck.text_file import FileFault, TextFile, unfenced

MAX_LOOPMD_BYTES = 6144
_YES_OR_NO = ("yes|no", "`yes` or `no`")
_CHECK_NAME = r'(?:"[^"]+"|[^,"]+)'
# For each key: the pattern that its value must match, and a description of it.
_CHARTER_VALUES = {
    "harness": ("|".join(keys.HARNESSES), f"one of: {', '.join(keys.HARNESSES)}"),
    "lanes": (r"0*[1-9]\d*", "a positive whole number"),
}
_LOOPMD_VALUES = {
    "tier": ("routine|guarded", "`routine` or `guarded`"),
    "gate": ("(?!none$).+", "a command"),
    "ci-required": (rf'{_CHECK_NAME}(?:,(?:\s*(?="))?{_CHECK_NAME})*', "check names with commas between, or `none`"),
    "grafana-stack": ("[a-z0-9][a-z0-9-]*", "a lower-case slug or `none`"),
    "release-on-push": _YES_OR_NO,
    "deploy-on-push": _YES_OR_NO,
    "ci-status": (r".*\{sha\}.*", "a command with {sha} in it"),
    "ci-max-minutes": (r"0*[1-9]\d*", "a positive whole number"),
    "baseline-red": (r"[A-Z][A-Z0-9]*-\d+(?:\.\d+)* - \S.*", "`<ID> - <reason>`"),
    "landing": ("direct|pr", "`direct` or `pr`"),
}
_SHORT_LIVED_FACTS = (
    ("L3", r"\b\d{4}-\d\d-\d\d(?!\d)", "is a date; LOOP.md holds lasting facts only"),
    ("L3", r"\bloop\d+\b", "names one loop; LOOP.md holds lasting facts only"),
    ("L3", r"\b([0-9a-f]{40}|(?<!sha256[:=])[0-9a-f]{64})\b", "is a commit; LOOP.md holds lasting facts only"),
    ("L4", r"§\d|\bAppendix [A-C]\b|contract\.md#", "points into the protocol; state the fact itself"),
)
_Found = Iterator[tuple[str, int, str]]


@frozen
class LintFinding:
    rule: str
    path: Path
    line: int
    text: str

    @property
    def fails(self) -> bool:
        return not self.text.startswith(("info:", "warning:"))

    def __str__(self) -> str:
        return f"{self.rule} {self.path}:{self.line} {self.text}"


def _open(path: Path) -> TextFile | LintFinding:
    try:
        document = TextFile.read(path)
    except FileFault as fault:
        return LintFinding("IO", path, fault.line or 1, fault.message)
    return document if document.encoding == "utf-8" else LintFinding("IO", path, 1, "this is UTF-16. Save it as UTF-8.")


def _findings(path: Path, found: _Found) -> list[LintFinding]:
    return [LintFinding(rule, path, line, text) for rule, line, text in found]


def _keys(rule: str, keyed: KeyedFile, required: Sequence[str], values: dict[str, tuple[str, str]]) -> _Found:
    for key in required:
        if not keyed.get(key).value:
            yield rule, keyed.get(key).line or 1, f"the required key `{key}` is missing or empty"
    for key, entry in keyed.entries.items():
        if not entry.published:
            level = "" if key in required else "warning: "
            yield rule, entry.line, f"{level}write the key as `{key}:` at the start of its line"
        if key in values and entry.value and not re.fullmatch(values[key][0], entry.value):
            yield rule, entry.line, entry.fault(values[key][1]).message


def lint_charter(path: Path) -> list[LintFinding]:
    if isinstance(document := _open(path), LintFinding):
        return [document]
    findings = _findings(path, _charter(document, path))
    if not any(finding.fails for finding in findings):
        try:
            read_charter(path)
        except Refusal as refusal:
            findings.append(LintFinding("C3", path, 1, f"warning: loopdeck cannot run this charter: {refusal}"))
    return findings


def _charter(document: TextFile, path: Path) -> _Found:
    lines = document.lines()
    keyed = parse_keyed(lines, keys.KEYS)
    if len(document.data) > keys.MAX_BYTES:
        yield "C1", 1, f"the charter has {len(document.data):,} bytes; the limit is {keys.MAX_BYTES:,}"
    if not (title := re.fullmatch(r"# Charter: \S+ loop(\d{1,9})", lines[0].rstrip())):
        yield "C2", 1, "line 1 must be `# Charter: <repo> loop<N>`"
    elif number_in(path.name) not in (None, int(title[1])):
        yield "C2", 1, f"line 1 says loop{title[1]}, but the file's name says loop{number_in(path.name)}"
    yield from _keys("C3", keyed, keys.REQUIRED, _CHARTER_VALUES)
    if (budget := keyed.get("budget")).value not in ("", "none") and read_time(budget.value) is None:
        yield "C3", budget.line, budget.fault("`none` or a UTC time such as 2027-01-12T06:00Z").message
    for index, line in unfenced(lines):
        if left := PLACEHOLDER.search(re.sub(r"(?<!`)(`{1,8})(?!`).+?\1", "code", line)):
            yield "C3", index + 1, f"the placeholder {left[0]} is not filled in"
    yield from _first_wave(keyed)
    if (standing := keyed.get("standing")).value:
        if not (pinned := re.fullmatch(r"(/\S+)\s+sha256=([0-9a-f]{64})", standing.value)):
            yield "C5", standing.line, "`standing` must be `<absolute path> sha256=<64 lower-case hex digits>`"
            return
        try:
            read_pinned(pinned[1], pinned[2], path.parent)
        except FileFault as fault:
            yield "C5", standing.line, f"{pinned[1]}: {fault}"


def _first_wave(keyed: KeyedFile) -> _Found:
    if not (part := keyed.part("first wave")):
        yield "C4", 1, "there is no `## First wave`"
        return
    rows = [cells for _, line in unfenced(part.lines) if (cells := table_cells(line))]
    if not rows:
        yield "C4", part.line, "`## First wave` has no table"
    elif len(rows) - 1 > keys.MAX_WAVE_ROWS:
        yield "C4", part.line, f"warning: the first wave has {len(rows) - 1} rows, more than {keys.MAX_WAVE_ROWS}"


def lint_queue(charter_path: Path, path: Path, board: Board | None) -> list[LintFinding]:
    source, document = _open(charter_path), _open(path)
    if isinstance(source, LintFinding) or isinstance(document, LintFinding):
        return [opened for opened in (source, document) if isinstance(opened, LintFinding)]
    # Read only `exclude`, so that a mistake elsewhere in the charter does not hide the queue's findings.
    ids, labels, _ = parse_exclude(parse_keyed(source.lines(), keys.KEYS).get("exclude").value)
    charter = Charter("", 0, (), exclude_ids=ids, exclude_labels=labels)
    return _findings(path, _queue(document, charter, board))


def _queue(document: TextFile, charter: Charter, board: Board | None) -> _Found:
    ready = [(line, row.task) for line, kind, row in queue_rows(document.text) if kind == "ready"]
    tasks = {id_key(task.id): task for task in (*board.tasks, *board.completed)} if board else {}
    excluded = set(map(id_key, charter.exclude_ids))
    for line, name in ready:
        if id_key(name) in excluded:
            yield "Q1", line, f"{name} is ready, but the charter excludes it"
        if not (task := tasks.get(id_key(name))) or (board and id_key(name) in board.ambiguous):
            yield "Q4", line, f"{name} is ready, but the board has no single readable task of that id"
            continue
        if task.done or task.status.lower() == "done":
            yield "Q2", line, f"{name} is ready, but its status is {task.status}"
        if label := excluded_label(charter, task):
            yield "Q3", line, f"{name} is ready, but has the excluded label {label}"
    yield "Q0", 1, f"info: {len(ready)} ready task{'' if len(ready) == 1 else 's'} checked"


def lint_loopmd(path: Path) -> list[LintFinding]:
    document = _open(path)
    return [document] if isinstance(document, LintFinding) else _findings(path, _loopmd(document))


def _loopmd(document: TextFile) -> _Found:
    lines = document.lines()
    keyed = parse_keyed(lines, loopmd.KEYS)
    if len(document.data) > MAX_LOOPMD_BYTES:
        yield "L1", 1, f"the file has {len(document.data):,} bytes; the limit is {MAX_LOOPMD_BYTES:,}"
    if not re.fullmatch(r"# Loop: \S+", lines[0].rstrip()):
        yield "L2", 1, "line 1 must be `# Loop: <repo>`"
    yield from _keys("L2", keyed, loopmd.REQUIRED, _LOOPMD_VALUES)
    declared: set[str] = set()
    mutexes = keyed.part("mutexes")
    for number, line in unfenced(mutexes.lines, mutexes.line + 1) if mutexes else ():
        if gate := re.match(r"\s*- gate:(.*)", line):
            name, _, command = (part.strip() for part in gate[1].partition("|"))
            if not (name and command):
                yield "L2", number, "declare a gate as `- gate: <name> | <command>`"
            elif name in declared:
                yield "L2", number, f"the gate {name} is declared twice"
            declared.add(name)
    for number, line in enumerate(lines, 1):
        for rule, pattern, text in _SHORT_LIVED_FACTS:
            if found := re.search(pattern, line):
                yield rule, number, f"{found[0]} {text}"
