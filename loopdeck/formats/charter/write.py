"""Write a charter that the protocol's linter, and any other root, accepts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from loopdeck.formats.charter.keys import HARNESSES, OUR_OVERNIGHT, OUR_ROOT
from loopdeck.formats.names import PLACEHOLDER, named, write_time
from loopdeck.formats.selectors import write_selector
from loopdeck.formats.standing import write_pinned
from loopdeck.model.charter import NEEDS_OWNER, Charter, WaveRow
from loopdeck.text_file import code, one_line

_TITLE_CHARS = 70


def render_charter(charter: Charter, titles: Mapping[str, str] | None = None, *, red_tests_file: str = "") -> str:
    """`titles` name the excluded tasks. `red_tests_file`, a path with its digest, stands for a long list of tests."""
    excluded = [_prose(named(task, (titles or {}).get(task, ""), _TITLE_CHARS)) for task in charter.exclude_ids]
    for label in dict.fromkeys((NEEDS_OWNER, *charter.exclude_labels)):
        excluded.append(f'label:"{label}"' if re.search(r"[\s,;()]", label) else f"label:{label}")
    red = [f"command: {_command(command)}" for command in charter.red_commands]
    red += [f"tests: {red_tests_file}"] if red_tests_file else [f"test: {code(name)}" for name in charter.red_tests]
    standing = write_pinned(charter.standing_path, charter.standing_sha256) if charter.standing_path else "none"
    lines = [
        f"# Charter: {'-'.join(charter.repo.split())} {charter.name}",
        "",
        # `harness` is required and allows few values. loopdeck itself uses `provider`.
        *_key("harness", charter.harness or (charter.provider if charter.provider in HARNESSES else HARNESSES[0])),
        *_key("root", charter.root or OUR_ROOT),
        *_key("aim", _prose(charter.aim)),
        *_key("tracker", charter.tracker),
        *_key("priorities", " > ".join(map(write_selector, charter.priorities)) or "all"),
        *_key("exclude", "; ".join(excluded)),
        *_key("lanes", str(charter.lanes)),
        *_key("provider", charter.provider),
        *_key("routes", ", ".join(charter.routes)),
        *_key("autonomy", charter.autonomy or ""),
        *_key("network", "yes" if charter.network else "no"),
        *_key("sandbox", "yes" if charter.sandbox else "", [_command(str(each)) for each in charter.openings]),
        *_key("setup", _command(charter.setup)),
        *_key("gate", _command(charter.gate[0]), [_command(command) for command in charter.gate[1:]]),
        *_key("lane-gate", _command(charter.lane_gate)),
        *_key("gate-route", charter.gate_route),
        *_key("junit", charter.junit),
        *_key("already-red", "", red),
        *_key("land", charter.land or ""),
        *_key("auto-merge", "yes" if charter.auto_merge else ""),
        *_key("target", charter.target),
        *_key("guarded-paths", ", ".join(charter.guarded_paths)),
        *_key("standing", standing),
        *_key("authority", "", [_prose(grant) for grant in charter.authority]),
        *_key("live", _prose(charter.live)),
        *_key("overnight", _prose(charter.overnight) or OUR_OVERNIGHT),
        *_key("host", charter.host),
        *_key("budget", "none" if charter.budget is None else write_time(charter.budget)),
        "",
        "## First wave",
        "",
        "| Task | Scope | Route | Note |",
        "|---|---|---|---|",
        *map(_row, charter.first_wave),
    ]
    if charter.decisions:
        lines += ["", "## Decisions already made", "", *(f"- {_prose(text)}" for text in charter.decisions)]
    return "\n".join(lines) + "\n"


def _key(key: str, value: str, items: Sequence[str] = ()) -> list[str]:
    return [f"{key}: {value}".rstrip(), *(f"  - {item}" for item in items)] if value or items else []


def _command(command: str) -> str:
    """The command as it is, or in a code span if it would otherwise be misread."""
    return (
        code(command) if command.startswith("`") or command.endswith("\\") or PLACEHOLDER.search(command) else command
    )


def _prose(text: str) -> str:
    return PLACEHOLDER.sub(lambda found: code(found[0]), one_line(text))


def _row(row: WaveRow) -> str:
    route = f"senior ({one_line(row.why) or 'hard'})" if row.route == "senior" else row.route
    cells = (named(row.task, row.title, _TITLE_CHARS), row.scope, route, row.note)
    return "| " + " | ".join(_prose(cell).replace("|", "\\|") for cell in cells) + " |"
