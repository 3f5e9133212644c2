"""Launch files and closeouts as a model root's planner and the root itself write them."""

from loopdeck.atomic import write_atomic

CLOSEOUT = "codex/closeout-2027-01-12-loop3.md"
REPORT = f"""\
# Closeout: shop loop3 · Charter: {"c" * 64}

## Landed
- T-1 (fractions), 9d41be07c2a35f68e1b4d7a09c3e5f2817a6b0cd
- T-2 (names), 8d41be07c2a35f68e1b4d7a09c3e5f2817a6b0cd

## Parked
- T-4 (photos), owner, resume once Q1 is answered

## For ratification
- D1 · T-1 (fractions) · Is [b]1/0[/b] an error? → yes · Recommendation: keep
- D2 · T-2 (names) · Which name stays? → the older · Recommendation: keep
- Q1 · T-4 (photos) · How large may a photo be?

## Notes
- Session 7c1e.
"""


def write_launch(repo, script, command="standin", contract=None, charter="lanes: 2\n"):
    if contract is None:
        contract = repo.parent / "contract.md"
        write_atomic(contract, "The owner's rules.\n")
    if charter is not None:
        write_atomic(repo / "codex/charter-2027-01-12-loop3.md", f"# Charter: shop loop3\n\n{charter}")
    lines = [
        f"cmd: {command}",
        f"You are the root. {f'Read {contract} first.' if contract else ''}",
        f"Your charter is {repo}/codex/charter-2027-01-12-loop3.md. Finish with {repo / CLOSEOUT}. {script}",
    ]
    write_atomic(repo / "codex/launch-2027-01-12-loop3.txt", "\n".join(lines) + "\n")
    return repo / "codex/launch-2027-01-12-loop3.txt"


def close_out(repo):
    write_atomic(repo / CLOSEOUT, REPORT)


def prompts(deck):
    return [entry.text for entry in deck._services.fleet.get("root").feed.entries if entry.kind == "user"]
