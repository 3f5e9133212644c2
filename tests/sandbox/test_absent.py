"""Where there is no sandbox the owner is told, and the loop works without. Settings and charters are checked."""

import json
import os
import sys

import pytest

from loopdeck.formats.charter import read_charter
from loopdeck.formats.layout import newest_charter
from loopdeck.model.errors import Refusal
from loopdeck.store import settings
from tests.harness import paths_at
from tests.runner.loops import add_task, closeout, configure, landed, run_through, write_charter
from tests.support import loopdeck

REFUSAL = "bwrap: setting up uid map: Permission denied"


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for bubblewrap")
@pytest.mark.parametrize("cause", [REFUSAL, "`[sandbox] off`"])
async def test_doctor_prepare_and_run_say_so_and_the_loop_works_as_it_did(repo, home, tmp_path, monkeypatch, cause):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text(f"#!/bin/sh\necho '{REFUSAL}' >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("LOOPDECK_STANDIN", "1")
    configure(home, "" if cause == REFUSAL else "[sandbox]\noff = true\n")
    add_task(repo, 1, "[[permit touch risky]] [[write f1 1]]")
    assert cause in loopdeck(repo, "doctor").stdout
    found = json.loads(loopdeck(repo, "doctor", "--json").stdout)["sandbox"]
    assert found["tool"] is None and cause in found["reason"] and found["fix"]
    prepared = loopdeck(repo, "prepare", "--yes", "--provider", "standin", "--gate", f"touch {tmp_path}/gated")
    assert cause in " ".join(prepared.stderr.split())
    (tmp_path / "gated").unlink()
    said = await run_through(repo, overnight=True)
    assert cause in said and found["fix"] in said and "denial: T-1 touch risky" in said
    assert (tmp_path / "gated").exists() and not (repo / "risky").exists()
    assert cause in next(repo.glob("codex/closeout-*.md")).read_text()


async def test_a_charter_of_the_first_release_runs_as_it_did(repo, tmp_path):
    add_task(repo, 1, f"[[run touch {tmp_path}/lane]] [[write f1 1]]")
    write_charter(repo, gate=f"touch {tmp_path}/gate")
    said = await run_through(repo)
    assert landed(repo) == ["T-1"] and (tmp_path / "lane").exists() and (tmp_path / "gate").exists()
    assert "No sandbox: the loop's file does not ask for one" in said and "No sandbox" in closeout(repo)


def test_a_charter_opens_the_sandbox_however_it_is_typed(repo):
    lines = ("Yes", "HOST: https://Mirror.example.com/simple", "`service localhost:5432`", "writable ~/a b for Gate")
    write_charter(repo, sandbox="\n  - ".join(lines))
    charter = read_charter(newest_charter(repo))
    assert [*map(str, charter.openings)] == ["host mirror.example.com", "service 5432", "writable ~/a b for gate"]
    write_charter(repo, sandbox="No")
    assert not read_charter(newest_charter(repo)).sandbox


@pytest.mark.parametrize(
    ("value", "words"),
    [("maybe", "must begin with"), ("yes\n  - outside", "outside for"), ("yes\n  - service db", "is no port")],
)
def test_a_bad_opening_is_named(repo, value, words):
    write_charter(repo, sandbox=value)
    with pytest.raises(Refusal, match=words):
        read_charter(newest_charter(repo))


@pytest.mark.parametrize(
    ("line", "words"),
    [("hosts = 'a b'", "is no host"), ("hosts = 'localhost'", "as a service"), ("services = [70000]", "is no port")],
)
def test_a_bad_setting_is_named(repo, home, line, words):
    configure(home, f"[sandbox]\n{line}\n")
    with pytest.raises(Refusal, match=f"line 2: sandbox.*{words}"):
        settings.load(paths_at(repo))


def test_a_repository_cannot_open_the_sandbox_unasked(repo):
    (repo / "loopdeck.toml").write_text("[sandbox]\noff = true\nhosts = ['*']\nwritable = ['~']\nservices = [22]\n")
    loaded = settings.load(paths_at(repo))
    assert (loaded.settings.sandbox.off, loaded.settings.sandbox.openings, len(loaded.unaccepted)) == (False, (), 4)
