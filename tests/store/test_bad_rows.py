"""One bad row costs that row and a message."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from loopdeck.store.paths import DeckPaths
from tests.harness import running_deck
from tests.runner.loops import add_task, landed, write_charter
from tests.store.midflight import WAIT_FOR_GO, unpack
from tests.support import wait_until, worktrees_of

pytestmark = pytest.mark.slow

NEWER = '{"_version":99,"spec":"of another shape"}'
KINDS = ("agent", "worktree", "goal", "root", "handoff", "note", "mail")


def sql(repo, statement, *values):
    with closing(sqlite3.connect(DeckPaths.find(repo).database, isolation_level=None)) as db:
        db.text_factory = bytes
        return db.execute(statement, values).fetchall()


def told(cli):
    return next((item for item in cli.status()["inbox"] if "cannot be read" in item["title"]), None)


@pytest.mark.parametrize("bad", [b'{"spec": 7', b"\xff\xfe", NEWER.encode()], ids=["cut", "not-text", "newer"])
def test_a_bad_row_of_each_kind_is_named_once_and_kept_and_the_loop_ends(tmp_path, bad):
    repo = tmp_path.resolve() / "shop"
    unpack(Path(__file__).parent / "fixtures/0.1.0/paused_loop.tar.xz", repo)
    places = [*((kind, "bad") for kind in KINDS), ("tools", "port")]
    for kind, key in places:
        sql(repo, "INSERT OR REPLACE INTO documents VALUES (?, ?, CAST(? AS TEXT))", kind, key, bad)
    sql(repo, "INSERT INTO inbox (key, card, at) VALUES ('afresh:bad', CAST(? AS TEXT), 1)", bad)
    sql(repo, "INSERT INTO beats VALUES (900, 'loop1', 'T-1', 1, CAST(? AS TEXT))", bad)
    sql(repo, "INSERT INTO journal VALUES (900, 'loop1', 1, 'Tick', CAST(? AS TEXT))", bad)
    sql(repo, "INSERT INTO messages VALUES (900, 'login', '', 'My words', 'no such stage')")
    (tmp_path / "go").touch()
    with running_deck(repo) as cli:
        cli("resume")
        cli("run", "--headless")
        assert sorted(landed(repo)) == ["T-1", "T-2"]
        assert "landed" in cli("story", "T-1").stdout.lower()
        cli("timeline"), cli("notes"), cli("log", "--json")
        item = told(cli)
        for kind, key in [*places, ("card", "afresh:bad"), ("beat", "loop1/900"), ("message", "login/900")]:
            assert f'{kind} "{key}"' in item["text"]
        assert ("Upgrade loopdeck" in item["text"]) == (bad == NEWER.encode())
        cli("answer", item["id"], "yes")
        cli("restart")
        assert told(cli) is None
    assert sql(repo, "SELECT data FROM documents WHERE key = 'bad'") == [(bad,)] * len(KINDS)
    assert sql(repo, "SELECT card FROM inbox WHERE key = 'afresh:bad'") == [(bad,)]
    # These two have been replaced or cleared away since, and their copies stay.
    assert len(sql(repo, "SELECT 1 FROM unreadable WHERE kind = 'tools' OR data = 'My words'")) == 2


def test_a_live_agent_whose_row_is_bad_goes_on_as_a_plain_pane_and_keeps_its_worktree_to_itself(repo, tmp_path):
    add_task(repo, 1, f"[[write half 1]]{WAIT_FOR_GO}[[run mv half f1]]")
    add_task(repo, 2, f"{WAIT_FOR_GO}[[write f2 2]]")
    write_charter(repo)
    with running_deck(repo) as cli:
        cli("run")
        wait_until(lambda: (worktrees_of(repo) / "loop1-w1/half").exists() and len(cli.status()["agents"]) == 2)
        pids = {agent["name"]: agent["pid"] for agent in cli.status()["agents"]}
        wait_until(lambda: all(agent["state"] == "working" for agent in cli.status()["agents"]))
        sql(repo, "UPDATE documents SET data = ? WHERE kind = 'agent' AND key = 'w1'", NEWER)
        cli("restart")
        assert {agent["name"]: agent["pid"] for agent in cli.status()["agents"]} == pids
        assert 'agent "w1"' in told(cli)["text"]
        wait_until(lambda: "stand-in" in cli("capture", "w1").stdout)
        wait_until(lambda: "T-1" in json.dumps(cli.status()["loop"]["parked"]), cli.status)
        cli("retry", "T-1")
        wait_until(lambda: "w1 writes in" in cli("log").stdout, lambda: cli("log").stdout)
        assert psutil.pid_exists(pids["w1"])
    assert sql(repo, "SELECT data FROM documents WHERE kind = 'agent' AND key = 'w1'") == [(NEWER.encode(),)]
