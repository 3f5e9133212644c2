"""The text of a pull request, laid out in the repository's template if it has one."""

from __future__ import annotations

import re

from loopdeck.forge.outgoing import closing_nothing
from loopdeck.model.frozen import frozen
from loopdeck.repo.git import Git

MAX_TEMPLATE_CHARS = 10_000
_TEMPLATE = re.compile(r"(\.github/|\.gitea/|\.forgejo/|docs/)?pull_request_template(\.md|\.txt)?", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
# A comment or a code block is matched whole, so that a line in it is not taken for a heading.
_HEADING = re.compile(r"<!--.*?-->|^```.*?^```|^(#{1,6} [^\n]*|\*\*[^\n]*\*\*:?)[ \t]*$", re.MULTILINE | re.DOTALL)


@frozen
class PullText:
    """Each part is safe to post."""

    summary: str
    task: str
    evidence: str
    closing_line: str


def read_template(git: Git, commit: str) -> str:
    """`commit` is the target's, so that the work cannot bring a template of its own."""
    names = git.names("ls-tree", "-z", "--name-only", commit, "--", ".", ".github/", ".gitea/", ".forgejo/", "docs/")
    for name in sorted(filter(_TEMPLATE.fullmatch, names)):
        if (found := git.run("cat-file", "blob", f"{commit}:{name}")).code == 0:
            text = found.stdout.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            # A template's "Fixes #123" is an example.
            return closing_nothing(_FRONT_MATTER.sub("", text)[:MAX_TEMPLATE_CHARS])
    return ""


def body_of(text: PullText, template: str) -> str:
    """Each part goes under the template's heading for it, or else under one of its own. No box is ticked."""
    wanted = [
        ("Evidence", r"\btest|verif|evidence|validat|\bqa\b", text.evidence),
        ("Task", r"issue|ticket|\btask|motivation|context|\bwhy", text.task),
        ("Summary", r"summary|descri|\bwhat|overview|changes", text.summary),
    ]
    starts = [found.start() for found in _HEADING.finditer(template) if found[1]]
    sections = [template[start:end].strip() for start, end in zip([0, *starts], [*starts, None], strict=True)]
    free, own = list(range(1, len(sections))), []
    for heading, words, part in wanted:
        place = next((n for n in free if re.search(words, sections[n].partition("\n")[0], re.IGNORECASE)), None)
        if part and place is None:
            own.append(f"## {heading}\n\n{part}")
        elif part and place is not None:
            free.remove(place)
            sections[place] += f"\n\n{part}"
    # The closing line goes first, where nothing that an agent wrote can turn it into code.
    return "\n\n".join(filter(None, (text.closing_line, *sections, *reversed(own)))) + "\n"
