"""LOOP.md: what the owner says about the repository, for every loop."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path

from loopdeck.formats.guarded import split_globs
from loopdeck.formats.keyed import KeyedFile, parse_keyed
from loopdeck.model.charter import TRACKERS, LoopFacts, Tracker
from loopdeck.text_file import FileFault, TextFile, uncode

REQUIRED = ("tier", "gate", "ci-required", "grafana-stack")
_HONOURED = ("release-on-push", "deploy-on-push", "ci-status", "ci-max-minutes", "guarded-paths", "landing-branch")
_INSTEAD = {
    "reviewer": "review commands come from the settings",
    "review": "reviewers come from the settings",
    "receiver": "nothing is sent there",
    "baseline-red": "only the failures under the charter's `already-red` are excused",
    "grafana-stack": "loopdeck reads no dashboards",
}
KEYS = tuple(dict.fromkeys((*REQUIRED, *_HONOURED, "landing", "tracker", "tracker-repo", *_INSTEAD)))


def read_loopmd(root: Path) -> LoopFacts:
    path = root / "LOOP.md"
    if not os.path.lexists(path):
        return LoopFacts()
    try:
        keyed = parse_keyed(TextFile.read(path).lines(), KEYS)
        if keyed.text("ci-status") and "{sha}" not in keyed.text("ci-status"):
            raise keyed.get("ci-status").fault("a command with {sha} in it")
        return LoopFacts(
            guarded=keyed.choice("tier", ("routine", "guarded")) == "guarded",
            gate=keyed.text("gate"),
            guarded_paths=split_globs(",".join(keyed.items("guarded-paths"))),
            ci_status=keyed.text("ci-status"),
            ci_max_minutes=keyed.count("ci-max-minutes", 30, 10_000),
            landing_branch=keyed.text("landing-branch"),
            release_on_push=keyed.flag("release-on-push"),
            deploy_on_push=keyed.flag("deploy-on-push"),
            lane_brief=_sections(keyed, r"lane[ -]brief"),
            traps=_sections(keyed, r"\btraps?\b"),
            tracker=tracker_in(keyed),
            lands_by_pull=keyed.get("landing").word == "pr",
            ci_required=_check_names(keyed) if "ci-required" in keyed.entries else None,
            unhonoured=tuple(_unhonoured(keyed)),
        )
    except FileFault as fault:
        raise fault.refusal(path) from None


def _sections(keyed: KeyedFile, heading: str) -> str:
    parts = (part for part in keyed.parts if re.search(heading, part.heading, re.I))
    return "\n\n".join("\n".join(part.lines).strip("\n") for part in parts)


def tracker_in(keyed: KeyedFile) -> Tracker:
    word = keyed.get("tracker").word.replace("forgejo", "gitea").removesuffix(".md")
    return Tracker(word if word in TRACKERS else "", keyed.text("tracker-repo").partition(" #")[0].strip(" \"'"))


def _check_names(keyed: KeyedFile) -> tuple[str, ...]:
    """Commas part them, and one with a comma in it is quoted."""
    (names,) = csv.reader([",".join(keyed.items("ci-required"))], skipinitialspace=True)
    return tuple(dict.fromkeys(filter(None, (uncode(name.strip()) for name in names))))


def _unhonoured(keyed: KeyedFile) -> Iterator[str]:
    if keyed.text("tracker") and not tracker_in(keyed).kind:
        yield f"LOOP.md: `tracker: {keyed.text('tracker')}` has no effect: it can be {', '.join(TRACKERS)}."
    for key, entry in keyed.entries.items():
        if key not in KEYS:
            yield f"LOOP.md: `{key}` is not a key that loopdeck knows, and has no effect."
        elif key in _INSTEAD and entry.word not in ("", "none", "direct"):
            yield f"LOOP.md: `{key}: {entry.value}` has no effect: {_INSTEAD[key]}."
    for entry in keyed.repeats:
        if entry.value != keyed.get(entry.key).value:
            yield f"LOOP.md: `{entry.key}` on line {entry.line} has no effect: the first one counts."
    if keyed.get("landing").word not in ("", "none", "direct", "pr"):
        yield f"LOOP.md: `landing: {keyed.get('landing').value}` has no effect: write `direct` or `pr`."
    if (mutexes := keyed.part("mutexes")) and any(
        line.strip(" -.").lower() not in ("", "none") for line in mutexes.lines
    ):
        yield "LOOP.md: `## Mutexes` are not enforced between lanes. loopdeck's own gates run one at a time by default."
