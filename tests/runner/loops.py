"""A small project with a board and a charter, whose tasks are scripts for the stand-in agent."""

import contextlib
import json

from loopdeck.board.backlog import read_board
from tests.harness import deck_at
from tests.support import commit, eventually, git

CONFIG = 'project_name: "shop"\ndefault_status: "To Do"\nstatuses: ["To Do", "In Progress", "Done"]\ntask_prefix: "t"\n'
TASK = """\
---
id: T-{number}
title: {title}
status: To Do
assignee: []
created_date: '2027-01-12 10:00'
labels: {labels}
dependencies: {needs}
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
{description}
<!-- SECTION:DESCRIPTION:END -->
"""
PATIENCE_S = 240


def add_task(repo, number, script=None, check=None, *, needs=(), title=None, criteria=(), labels=()):
    """By default the lane writes the file `f<number>`, and the check is that it exists."""
    script = f"[[write f{number} {number}]]" if script is None else script
    check = f"test -f f{number}" if check is None else check
    text = TASK.format(
        number=number,
        title=json.dumps(title or f"Task {number}"),
        labels=json.dumps(list(labels)),
        needs=json.dumps([f"T-{each}" for each in needs]),
        description=script + (f"\n\nDone when: `{check}`" if check else ""),
    )
    if criteria:
        items = "".join(f"- [ ] #{place} {each}\n" for place, each in enumerate(criteria, 1))
        text += f"\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n{items}<!-- AC:END -->\n"
    folder = repo / "backlog/tasks"
    folder.mkdir(parents=True, exist_ok=True)
    (repo / "backlog/config.yml").exists() or (repo / "backlog/config.yml").write_text(CONFIG)
    (repo / "backlog/draft").write_text(text)
    (repo / "backlog/draft").rename(folder / f"t-{number} - Task-{number}.md")


def write_charter(repo, number=1, **keys):
    keys = {"gate": "test ! -e broken", "lanes": 3, "provider": "standin", "land": "local", **keys}
    lines = [f"{key.replace('_', '-')}: {value}" for key, value in keys.items() if value is not None]
    (repo / "codex").mkdir(exist_ok=True)
    (repo / f"codex/charter-2027-01-12-loop{number}.md").write_text(
        f"# Charter: shop loop{number}\n\n" + "\n".join(lines) + "\n"
    )


def configure(home, text):
    (home / ".config/loopdeck").mkdir(parents=True, exist_ok=True)
    (home / ".config/loopdeck/config.toml").write_text(text)


def script_standins(repo, monkeypatch, scripts):
    (repo.parent / "scripts.json").write_text(json.dumps(scripts))
    monkeypatch.setenv("LOOPDECK_STANDIN", str(repo.parent / "scripts.json"))


def add_remote(repo):
    git(repo.parent, "clone", "-q", "--bare", str(repo), "remote.git")
    git(repo, "remote", "add", "origin", str(repo.parent / "remote.git"))
    return repo.parent / "remote.git"


def someone_pushes(remote, files):
    clone = remote.parent / "colleague"
    git(remote.parent, "clone", "-q", str(remote), "colleague")
    made = commit(clone, files, "A colleague's commit")
    git(clone, "push", "-q")
    return made


def landed(repo, branch="main"):
    """The `Task:` trailers on a branch, oldest first."""
    return git(repo, "log", "--reverse", "--format=%(trailers:key=Task,valueonly)", branch).split()


def statuses(repo):
    return {task.id: task.status for task in read_board(repo).tasks}


def closeout(repo, number=1):
    return (repo / f"codex/closeout-2027-01-12-loop{number}.md").read_text()


class Watched:
    def __init__(self, deck):
        self.deck, self.loop = deck, deck.loop

    def story(self):
        rows = self.deck._services.db.execute("SELECT data FROM journal WHERE kind = 'said' ORDER BY seq")
        return "\n".join(row["data"] for row in rows)

    async def until(self, condition):
        return await eventually(
            condition, lambda: f"{self.story()}\n{self.deck.inbox()}\n{self.loop.view()}", PATIENCE_S
        )

    async def item(self, words):
        """The inbox item whose title or text has these words."""
        cards = lambda: (item for item in self.deck.inbox() if words in f"{item.card.title}\n{item.card.text}")  # noqa: E731
        return await self.until(lambda: next(cards(), None))

    async def closed(self):
        return await self.until(lambda: self.loop.finished)


@contextlib.asynccontextmanager
async def running(repo, **options):
    async with deck_at(repo) as deck:
        await deck.loop.run(**options)
        yield Watched(deck)


async def run_through(repo, **options):
    """Run the loop to its closeout, and return what it said."""
    async with running(repo, **options) as watched:
        await watched.closed()
        return watched.story()
