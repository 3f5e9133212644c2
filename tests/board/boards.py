"""Invented boards and charters."""

CONFIG = 'project_name: "pantry"\nstatuses: ["To Do", "In Progress", "Parked", "Done"]\ntask_prefix: "pan"\n'
TASK = """\
---
id: PAN-4
title: 'Import: parse fractions'
status: To Do
assignee:
  - '@ann'
created_date: '2027-01-10 09:30'
labels:
  - import
dependencies:
  - PAN-2
priority: high
ordinal: 4000
estimate: 3d
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Mixed numbers lose their fraction.

Done when: `make test T=fractions`
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [x] #1 "1/2" parses
- [ ] #2 "1 1/2" parses
<!-- AC:END -->

## Definition of Done
<!-- DOD:BEGIN -->
- [ ] #1 make test
<!-- DOD:END -->

## Implementation Notes

<!-- SECTION:NOTES:BEGIN -->
Seen in the bread recipes.
<!-- SECTION:NOTES:END -->
"""
CHARTER = """\
# Charter: pantry loop3

harness:    claude
root:       some-model / medium
aim:        Make recipe import
  dependable.
priorities: label:import > status:"To Do"
exclude:    PAN-9 (new logo; see PAN-1); label:Design
lanes:      2
gate:       make test
gate-route: local
guarded-paths: db/**, `{api,web}/keys.py`
standing:   {standing}
authority:
  - read the staging logs
overnight:  finish import tasks, start nothing else
budget:     2027-01-12T06:00Z

## First wave

| Task | Scope | Route | Note |
|---|---|---|---|
| PAN-4 (parse fractions) | pantry/units.py | worker | |
| **PAN-5** (merge duplicates) | pantry/store.py, db/** | senior (data model) | migration 0007 |

## Decisions already made

- PAN-5: the older recipe
  keeps its name.
"""
# How editors save a file. None of them changes what it says.
SAVED = {
    "bom": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines first": lambda text: f"\n\n{text}".encode(),
    "pasted spaces": lambda text: text.replace(" ", "\xa0").encode(),
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def make_board(root, config=CONFIG):
    write(root / "backlog/config.yml", config)
    return root


def put(root, content, name="pan-4 - x.md", folder="tasks"):
    if not (root / "backlog/config.yml").exists():
        make_board(root)
    return write(root / "backlog" / folder / name, content)


def add(root, number, status="To Do", body="", folder="tasks", **keys):
    front = "".join(f"{key}: {value}\n" for key, value in {"title": f"Task {number}", **keys}.items())
    return put(root, f"---\nid: PAN-{number}\nstatus: {status}\n{front}---\n{body}", f"pan-{number} - x.md", folder)
