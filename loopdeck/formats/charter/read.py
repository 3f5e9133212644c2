"""Read a charter as it is, and name what loopdeck cannot honour in it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from loopdeck.formats.charter.keys import KEYS, MAX_LANES, MORE_DECISIONS, OUR_OVERNIGHT, OUR_ROOT
from loopdeck.formats.guarded import split_globs
from loopdeck.formats.keyed import KeyedFile, parse_keyed
from loopdeck.formats.layout import number_in
from loopdeck.formats.loopmd import tracker_in
from loopdeck.formats.names import ANY_CASE_ID, read_time, row_text, split_named, table_cells
from loopdeck.formats.selectors import KINDS, parse_exclude, parse_priorities, write_selector
from loopdeck.formats.standing import parse_pinned, read_pinned
from loopdeck.model.charter import TRACKERS, Charter, Land, WaveRow
from loopdeck.model.sandbox import Opening, read_opening
from loopdeck.model.states import Autonomy
from loopdeck.text_file import FileFault, TextFile, keyword, uncode, unfenced

_TITLE = re.compile(r"# charter ?: ?(\S.*?) loop ?(\d{1,9})", re.I)
_RUNNER = re.compile(r"^run `([^`]+)`|`(ssh [^`]+)`|^(ssh [\w@.-]+)\s*(?:$|[,;(]|then|else)", re.I)
_LIMIT_BYTES = 128 * 1024


def read_charter(path: Path) -> Charter:
    try:
        document = TextFile.read(path, _LIMIT_BYTES)
        keyed = parse_keyed(document.lines(), KEYS)
        charter = _charter(keyed, path.absolute())
    except FileFault as fault:
        raise fault.refusal(path) from None
    return replace(
        charter, sha256=hashlib.sha256(document.data).hexdigest(), unhonoured=tuple(_unhonoured(keyed, charter))
    )


def _charter(keyed: KeyedFile, path: Path) -> Charter:
    if not (title := _TITLE.fullmatch(keyed.title)):
        raise FileFault("a charter begins with `# Charter: <repo> loop<N>`. `loopdeck prepare` writes one.", 1)
    if number_in(path.name) not in (None, int(title[2])):
        raise FileFault(f"it says loop{title[2]}, but the file's name has another number. Make them agree.", 1)
    if not (gate := keyed.items("gate")):
        raise FileFault("it has no `gate`. Add the command that runs the repository's tests.", keyed.get("gate").line)
    budget = read_time(keyed.text("budget").upper())
    if keyed.text("budget") and budget is None:
        raise keyed.get("budget").fault("`none` or a UTC time such as 2027-01-12T06:00Z")
    standing = parse_pinned(keyed.text("standing")) or ("", "")
    harness = keyed.get("harness").word
    land = keyed.choice("land", [value.value for value in Land])
    land = land or ("pr" if keyed.get("landing").word == "pr" else "")
    autonomy = keyed.choice("autonomy", ("ask", "edit", "full"))
    exclude_ids, exclude_labels, _ = parse_exclude("; ".join(keyed.get("exclude").items))
    runner = _RUNNER.search(keyed.get("gate-route").value)
    red_commands, red_tests = _already_red(keyed, gate, path)
    sandbox, openings = _sandbox(keyed)
    return Charter(
        repo=title[1],
        number=int(title[2]),
        gate=gate,
        lanes=keyed.count("lanes", 3, MAX_LANES),
        aim=keyed.get("aim").value,
        harness=harness,
        root=keyed.text("root"),
        provider=keyed.get("provider").word or harness.removesuffix("-openai"),
        routes=tuple(re.findall(r"\w[\w-]*", " ".join(keyed.items("routes")).lower())),
        autonomy=Autonomy(autonomy) if autonomy else None,
        network=keyed.flag("network"),
        land=Land(land) if land else None,
        auto_merge=keyed.flag("auto-merge"),
        target=keyed.text("target"),
        priorities=parse_priorities(" > ".join(keyed.items("priorities"))),
        exclude_ids=exclude_ids,
        exclude_labels=exclude_labels,
        lane_gate=keyed.text("lane-gate"),
        setup=keyed.text("setup"),
        gate_route=keyed.get("gate-route").value or "local",
        runner_command=(runner[1] or runner[2] or runner[3]) if runner else "",
        junit=keyed.text("junit"),
        red_commands=red_commands,
        red_tests=red_tests,
        guarded_paths=split_globs(",".join(keyed.items("guarded-paths"))),
        standing_path=standing[0],
        standing_sha256=standing[1],
        authority=keyed.items("authority"),
        live=keyed.text("live"),
        overnight=keyed.text("overnight"),
        host=keyed.text("host"),
        budget=budget,
        first_wave=tuple(row for row, _ in _wave(keyed)),
        decisions=tuple(_decisions(keyed, path)),
        path=str(path),
        sandbox=sandbox,
        openings=openings,
        tracker=tracker_in(keyed).kind,
    )


def _sandbox(keyed: KeyedFile) -> tuple[bool, tuple[Opening, ...]]:
    entry = keyed.get("sandbox")
    lines, word = entry.items, keyword(uncode(entry.first.partition(" #")[0].strip()).strip("\"'")).lower()
    if word in ("no", "none", "false", "off") or not lines:
        return False, ()
    try:
        return True, tuple(read_opening(uncode(line)) for line in lines[word in ("yes", "true", "on") :])
    except ValueError as error:
        raise FileFault(
            f"`sandbox` is `yes` or `no`, and each indented `- ` line opens it: {error}.", entry.line
        ) from None


def _already_red(keyed: KeyedFile, gate: tuple[str, ...], path: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    entry, commands, tests = keyed.get("already-red"), [], []
    for item in keyed.items("already-red"):
        kind, _, value = item.partition(":")
        kind, value = kind.strip().lower(), uncode(value.strip())
        if kind == "command" and value in gate:
            commands.append(value)
        elif kind == "test" and value:
            tests.append(value)
        elif kind == "tests" and (pinned := parse_pinned(value)):
            tests += _side_file(pinned, path)
        else:
            message = f"{item[:60]!r} must be `command: <one of the gate's commands>` or `test: <JUnit name>`."
            raise FileFault(f"in `already-red`, {message}", entry.line)
    return tuple(commands), tuple(tests)


def _side_file(pinned: tuple[str, str], path: Path) -> list[str]:
    try:
        return [line for line in read_pinned(*pinned, path.parent).lines() if line]
    except FileFault as fault:
        raise FileFault(f"it names {pinned[0]}, but {fault} Run `loopdeck prepare` again.") from None


def _wave(keyed: KeyedFile) -> Iterator[tuple[WaveRow, str]]:
    """The rows of the first wave, each with its route as it is written."""
    part = keyed.part("first wave")
    columns = ["task", "scope", "route", "note"]
    for _, line in unfenced(part.lines if part else ()):
        cells = table_cells(line if line.lstrip().startswith("|") or "|" not in line else f"|{line}") or []
        names = [cell.strip("*_` ").lower() for cell in cells]
        if "task" in names and not ANY_CASE_ID.search(line):
            columns = names
            continue
        row = dict(zip(columns, cells, strict=False))
        if task := split_named(row.get("task") or row_text(line), ANY_CASE_ID):
            route, _, why = row.get("route", "").partition("(")
            route = route.strip("*_` ").lower()
            role = "senior" if route.startswith("senior") else "worker"
            yield (
                WaveRow(task[1], task[2], row.get("scope", ""), role, why.removesuffix(")"), row.get("note", "")),
                route,
            )


def _decisions(keyed: KeyedFile, path: Path) -> Iterator[str]:
    part = keyed.part("decisions")
    found: list[str] = []
    for line in filter(str.strip, part.lines if part else ()):
        if found and (line.startswith("  ") or not row_text(line)):
            found[-1] += f" {line.strip()}"
        else:
            found.append(row_text(line) or line.strip())
    for text in found:
        if text.startswith(MORE_DECISIONS) and (pinned := parse_pinned(text.removeprefix(MORE_DECISIONS))):
            yield from map(row_text, _side_file(pinned, path))
        elif text.lower().rstrip(".") != "none":
            yield text


def _unhonoured(keyed: KeyedFile, charter: Charter) -> Iterator[str]:
    for key in keyed.entries:
        if key == "landing" and keyed.get(key).word == "pr":
            if charter.land is not Land.PR:
                yield f"`landing: pr` has no effect, since the charter also says `land: {charter.land}`."
        elif key not in KEYS:
            yield f"`{key}` is not a key that loopdeck knows, and has no effect."
    for entry in keyed.repeats:
        if entry.value != keyed.get(entry.key).value:
            yield f"`{entry.key}` on line {entry.line} has no effect: the first one counts."
    if keyed.text("tracker") and not charter.tracker:
        yield f"`tracker: {keyed.text('tracker')}` has no effect: it can be {', '.join(TRACKERS)}."
    if charter.root.lower() not in ("", OUR_ROOT):
        yield f"`root: {charter.root}` is not used: loopdeck is the root. `loopdeck launch` hosts a model as one."
    if charter.harness.endswith("-openai") and not keyed.text("provider"):
        yield f"`harness: {charter.harness}`: lanes run {charter.provider} on the model that the settings give."
    for selector in charter.priorities:
        if selector.kind not in KINDS:
            yield f"`priorities`: {write_selector(selector)!r} is not a selector, and matches no task."
    if words := parse_exclude("; ".join(keyed.get("exclude").items))[2]:
        yield f"`exclude`: {words!r} names no task id or label, and excludes nothing."
    if not charter.runner_command and not charter.gate_route.lower().startswith(("local", "none")):
        yield "`gate-route` names no command to run, so gates run on this machine. Write it as: run `ssh HOST`."
    if keyed.text("standing") and not charter.standing_path:
        yield "`standing` is not `<path> sha256=<digest>`, and grants nothing."
    if charter.overnight.lower() not in ("", OUR_OVERNIGHT):
        yield f"`overnight` is prose, which loopdeck cannot follow. Overnight it will {OUR_OVERNIGHT}."
    for key in ("authority", "live"):
        if keyed.items(key):
            yield f"`{key}` is passed on to the lanes as text. Only the Standing file's `allow:` lines skip a prompt."
    for row, route in _wave(keyed):
        if route not in ("", "worker", "senior"):
            yield f"The route {route!r} of {row.task} is not one of loopdeck's. A {row.route} takes it."
