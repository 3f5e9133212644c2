import os
import sys
import threading
from datetime import datetime
from pathlib import Path

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.formats.charter import read_charter
from loopdeck.formats.closeout import render_closeout
from loopdeck.formats.launch import read_launch
from loopdeck.formats.layout import closeout_path, launch_path, newest_charter
from loopdeck.formats.lint import lint_charter
from loopdeck.formats.standing import read_standing
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.model.runfiles import Closeout, ParkedRow, QuestionRow
from loopdeck.repo.suggest import suggest
from loopdeck.workflows.prepare import build_form, finish, take_survey
from loopdeck.workflows.prepare.baseline import tasks_per_night
from loopdeck.workflows.prepare.draft import parse_budget
from tests.board import boards
from tests.board.boards import write
from tests.harness import paths_at
from tests.runner.loops import configure
from tests.support import commit, git, loopdeck, make_repo

STANDIN = {"LOOPDECK_STANDIN": "1"}


def add(root, number, *more, body="Do it.", **keys):
    return boards.add(root, number, *more, body=body, **keys)


def survey(root):
    return take_survey(paths_at(root), os.environ, "standin")


def prepare(root, **answers):
    prepared = finish(survey(root), {"gate": "true", **answers}, say=lambda step: None, stop=threading.Event())
    assert lint_charter(Path(prepared.charter)) == []
    return read_charter(Path(prepared.charter)), "\n".join(prepared.warnings)


def failing(names):
    cases = "".join(f'<testcase classname="t" name="{name}"><failure/></testcase>' for name in names)
    return {"gate.sh": "cp failures.xml report.xml; exit 1\n", "failures.xml": f"<testsuite>{cases}</testsuite>"}


def test_yes_writes_a_lint_clean_loop_and_leaves_the_checkout_alone(tmp_path):
    root = make_repo(tmp_path / "my café")
    add(root, 1, title="Fix <b> | README.md")
    add(root, 2, labels="[needs-owner]")
    add(root, 3, dependencies="[1]")
    add(root, 4, body="Done when: `test -f Makefile`", priority="high")
    commit(
        root, {"Makefile": "test:\n\t@true\nlint:\n\t@true\n", "LOOP.md": "# Loop: x\n## Lane brief\n- No floats.\n"}
    )
    before = git(root, "status", "--porcelain")
    done = loopdeck(root, "prepare", "--yes", "--lanes", "2", "--provider", "standin", env=os.environ | STANDIN)
    path = newest_charter(root)
    charter = read_charter(path)
    assert (charter.gate, charter.lanes, charter.land, charter.target) == (("make test",), 2, Land.LOCAL, "main")
    assert [(row.task, row.scope) for row in charter.first_wave] == [("PAN-4", ""), ("PAN-1", "README.md")]
    assert (charter.exclude_ids, charter.unhonoured, lint_charter(path)) == (("PAN-2",), (), [])
    assert read_standing(charter).allow == ("make test", "make lint")
    assert read_launch(launch_path(path)).charter == str(path)
    assert (root / "codex/loop1/LANE.md").read_text().endswith("- No floats.\n")
    assert "2 ready, 1 on hold" in done.stdout and "Estimate: about" in done.stdout and "Warning" not in done.stderr
    assert git(root, "status", "--porcelain") == before
    assert not paths_at(root).control_socket.exists()
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert loopdeck(root, "lint", "charter", path, env=ascii_only).stdout == ""


def test_it_names_the_other_clis_that_work_may_go_to(repo):
    def prepared(routes):
        words = ("prepare", "--yes", "--gate", "true", "--provider", "standin", "--routes", routes)
        said = loopdeck(repo, *words, env=os.environ | STANDIN).stdout
        return said, read_charter(newest_charter(repo)).routes

    said, routes = prepared("codex, pi")
    assert routes == ("standin", "codex", "pi") and "Besides standin, work may go to codex, pi." in said
    said, routes = prepared("none")
    assert routes == ("standin",) and "Besides" not in said


def test_without_a_terminal_it_asks_for_yes(repo):
    done = loopdeck(repo, "prepare", check=False)
    assert done.returncode == 1 and "--yes" in done.stderr


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"gate": ""}, "Give the gate"),
        ({"lanes": "0"}, "Lanes must be"),
        ({"land": "push"}, "needs a remote"),
        ({"autonomy": "wild"}, "one of edit, ask, full"),
        ({"priorities": "quick wins"}, "not a selector"),
        ({"exclude": "the hard ones"}, "neither a task id"),
        ({"setup": "a\nland: push"}, "one line"),
        ({"budget": "2001-01-01T00:00Z"}, "no time to come"),
        ({"board": "no"}, "needs a board"),
        ({"setup": "exit 3"}, "setup command `exit 3` failed"),
    ],
)
def test_a_bad_answer_is_refused_and_nothing_is_written(repo, answers, cause):
    with pytest.raises(Refusal, match=cause):
        prepare(repo, **answers)
    assert sorted(os.listdir(repo)) == [".git", "README.md"]


def test_a_repository_without_a_board_gets_one_and_its_ignored_settings_reach_the_gate(repo):
    commit(repo, {".gitignore": ".env*\n"})
    write(repo / ".env", "A=1")
    write(repo / ".env.production", "A=2")
    _, warnings = prepare(repo, gate="test -f .env -a ! -f .env.production")
    assert "Parked" in read_board(repo).config.statuses
    assert warnings.startswith("No task is ready")


def test_what_is_already_red_is_recorded_by_test_or_by_command(repo):
    commit(repo, failing(["old"]))
    charter, _ = prepare(repo, gate="sh gate.sh --junitxml=report.xml\nfalse\ntrue")
    assert (charter.red_tests, charter.red_commands, charter.junit) == (("t::old",), ("false",), "report.xml")


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("false", "is red. To excuse"),
        ("false\nexit 2", "Every command of the gate is red"),
        ("sh gate.sh && true\ntrue", "would never run"),
        ("no-such-program\ntrue", "could not be run"),
        ("echo x >> README.md\ntrue", "changes tracked files (README.md)"),
        ("test -f seen || { touch seen; false; }\ntrue", "is flaky"),
    ],
)
def test_what_lands_is_what_was_gated_so_a_red_that_would_hide_others_is_not_excused(repo, gate, cause):
    commit(repo, failing(["old"]))
    charter, warnings = prepare(repo, gate=gate, junit="report.xml")
    assert (charter.red_commands, charter.red_tests) == ((), ()) and cause in warnings


def test_what_lands_is_what_was_gated_so_a_gate_that_tests_another_copy_is_warned_of(repo):
    commit(repo, {"setup.py": "", "src/shop/__init__.py": "", "tests/test_shop.py": "import shop\n"})
    run = f"{sys.executable} -BS tests/test_shop.py"
    # An editable install puts the owner's checkout on the path, wherever the tests run.
    assert "did not notice that src/shop/__init__.py" in prepare(repo, gate=f"PYTHONPATH={repo}/src {run}")[1]
    assert "did not notice" not in prepare(repo, gate=f"PYTHONPATH=src {run}")[1]
    assert (repo / "src/shop/__init__.py").read_text() == ""


def close(root, charter, **sections):
    write(closeout_path(Path(charter.path)), render_closeout(Closeout("shop", charter.number, "a" * 64, **sections)))


def test_the_next_prepare_starts_from_the_closeout(repo, home):
    configure(home, "[sandbox]\noff = true\n")
    for number in (1, 2, 3, 4):
        add(repo, number, "Parked")
    add(repo, 5)
    first, _ = prepare(repo, lanes="5")
    reasons = ("owner", "authority", "defect", "evidence-later", "owner")
    close(
        repo,
        first,
        parked=tuple(ParkedRow(f"PAN-{number}", "", reason, "stuck") for number, reason in enumerate(reasons, 1)),
        ratify=(QuestionRow("D1", "1/0 is an error"), QuestionRow("Q1", "How large?", "PAN-1", "", "5 MB")),
        denied=("rm -rf build",),
    )
    fields = {field.key: field for field in build_form(survey(repo)).fields}
    assert [key for key in fields if ":" in key] == ["ratify:1", "ratify:2", "parked:PAN-2", "parked:PAN-3"]
    assert "rm -rf build" in [pick.value for pick in fields["allow"].picks]

    charter, warnings = prepare(repo, **{"parked:PAN-3": "use a smaller buffer"})
    assert charter.decisions == (
        "1/0 is an error. Owner: keep",
        "PAN-1: How large? Owner: 5 MB",
        "PAN-3: was parked (defect: stuck). Owner: use a smaller buffer",
    )
    assert [task.status for task in read_board(repo).tasks] == ["To Do", "Parked", "To Do", "Parked", "To Do"]
    assert (charter.number, charter.lanes, charter.exclude_ids) == (2, 5, ("PAN-2",))
    assert [row.task for row in charter.first_wave] == ["PAN-1", "PAN-3", "PAN-5"]
    assert read_standing(charter).allow == () and "still not allowed: `rm -rf build`" in warnings


def test_long_lists_leave_the_charter_but_stay_frozen_with_it(repo):
    names = [f"a_long_and_telling_name_{number}" for number in range(400)]
    commit(repo, failing(names))
    close(repo, prepare(repo)[0], ratify=tuple(QuestionRow(f"D{number}", "word " * 40) for number in range(60)))
    charter, _ = prepare(repo, gate="sh gate.sh", junit="report.xml")
    assert (len(charter.red_tests), len(charter.decisions)) == (400, 60)
    write(repo / "codex/loop2/already-red.txt", "t::new\n")
    with pytest.raises(Refusal, match="sha256 differs"):
        read_charter(Path(charter.path))


def test_a_running_loop_keeps_its_grants_when_the_next_is_prepared(repo):
    running, _ = prepare(repo, allow="make lint")
    write(repo / "codex/loop1/QUEUE.md", "")
    following, _ = prepare(repo, allow="make docs")
    assert (read_standing(running).allow, read_standing(following).allow) == (("make lint",), ("make docs",))


def test_a_push_is_tried_without_the_ssh_agent(repo, tmp_path, monkeypatch):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    assert "ssh agent" not in prepare(repo, land="push")[1]
    assert git(tmp_path / "origin.git", "for-each-ref") == ""
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    git(repo, "config", "remote.origin.receivepack", 'test -n "$SSH_AUTH_SOCK" && git-receive-pack')
    git(repo, "push", "--dry-run", "origin", "main")
    assert "Once your ssh agent has gone" in prepare(repo, land="push")[1]


def test_the_sync_command_runs_first(repo, home):
    write(home / ".config/loopdeck/config.toml", '[loop]\nsync = "mkdir -p codex/loop7"\n')
    assert prepare(repo)[0].number == 8


@pytest.mark.parametrize(
    ("files", "gate", "setup"),
    [
        ({"README.md": ""}, (), ()),
        ({"justfile": "check:\n  x\n", "Cargo.toml": ""}, ("just check",), ()),
        ({"tests/test_a.py": "import unittest"}, ("python3 -m unittest discover -s tests",), ()),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, (), ()),
        ({"package.json": "[", "go.mod": ""}, ("go test ./...",), ()),
        (
            {
                "uv.lock": "",
                "a_test.py": "",
                "web/package.json": '{"scripts": {"test": "x"}}',
                "web/package-lock.json": "",
            },
            ("uv run python -m pytest", "(cd web && npm test)"),
            ("uv sync --frozen", "(cd web && npm ci)"),
        ),
    ],
)
def test_suggestions(tmp_path, files, gate, setup):
    for name, text in files.items():
        write(tmp_path / name, text)
    found = suggest(tmp_path, files)
    assert (found.gate, found.setup) == (gate, setup)


def test_the_estimate_is_bounded_by_the_lanes_and_by_the_gate():
    assert [tasks_per_night(3, 360, 360, 0), tasks_per_night(12, 360, 360, 0)] == [40, 53]
    assert [tasks_per_night(12, 360, 360, 1), tasks_per_night(12, 360, 60, 1)] == [32, 96]


def test_a_lane_gate_that_is_red_on_the_base_is_named(repo):
    assert "the lane gate `make quik` is red" in prepare(repo, **{"lane-gate": "make quik"})[1]
    assert "lane gate" not in prepare(repo, **{"lane-gate": "test -f README.md"})[1]


def test_a_budget_by_the_clock_is_its_next_occurrence():
    now = datetime(2027, 1, 12, 22, 0).timestamp()
    assert parse_budget("6:30", now) == datetime(2027, 1, 13, 6, 30).timestamp()
    assert parse_budget("90m", now) == now + 5400


def test_signing_that_cannot_work_unattended_is_named_before_the_night(repo):
    git(repo, "config", "commit.gpgsign", "true")
    git(repo, "config", "gpg.program", "false")
    assert "Git refuses a task's commit" in prepare(repo)[1]
