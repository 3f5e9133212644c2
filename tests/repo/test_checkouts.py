import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from loopdeck.repo.checkouts import Checkouts, Setup, SetupFailed
from loopdeck.repo.command import LOG_HEAD_BYTES, LOG_TAIL_BYTES, Stopped, run_command
from loopdeck.repo.git import Git
from loopdeck.repo.route import check_through
from tests.support import commit, git, make_repo, wait_until


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "out.log"


def pool(repo, setup=""):
    return Checkouts(Git(repo), repo.parent / "check outs", Setup(setup), "deck:gate")


def run(command, cwd, log, **options):
    return run_command(
        command, cwd, log=log, env=Git(cwd).environment, mark="deck:gate", **{"timeout_s": 60, **options}
    )


def is_gone(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_command_has_no_terminal_bears_the_mark_and_leaves_plain_text(tmp_path, log):
    outcome = run(
        r"cat; ! (: </dev/tty) 2>/dev/null && printf '\033[31m%s\033[0m\n' $LOOPDECK_AGENT; exit 3", tmp_path, log
    )
    assert (outcome.exit, outcome.tail) == (3, "deck:gate")


def test_a_log_is_bounded_and_keeps_both_ends(tmp_path, log):
    outcome = run("echo first; yes | head -c 9000000; echo last", tmp_path, log)
    text = log.read_text()
    assert text.startswith("first") and text.endswith("last\n") and outcome.tail.endswith("y\nlast")
    assert len(text) < LOG_HEAD_BYTES + LOG_TAIL_BYTES + 100


def test_a_daemon_does_not_outlive_the_command_that_started_it(tmp_path, log):
    daemon = (
        "import os, time; os.setsid(); open('p', 'w').write(str(os.getpid())); os.rename('p', 'pid'); time.sleep(99)"
    )
    assert run(f'({sys.executable} -c "{daemon}" &); until [ -e pid ]; do sleep 0.05; done', tmp_path, log).ok
    assert is_gone(tmp_path / "pid")


def test_a_command_ends_at_its_time_limit(tmp_path, log):
    outcome = run("sleep 99", tmp_path, log, timeout_s=0.1)
    assert outcome.timed_out and "time limit" in outcome.tail


def test_a_stopped_command_gives_no_result_and_its_children_end(tmp_path, log):
    stop = threading.Event()
    threading.Thread(target=lambda: (wait_until((tmp_path / "pid").exists), stop.set())).start()
    with pytest.raises(Stopped):
        run("(trap '' TERM; exec sleep 99) & echo $! >p; mv p pid; wait", tmp_path, log, stop=stop)
    assert is_gone(tmp_path / "pid")


def test_a_failed_setup_is_named_and_tried_again(repo, log, tmp_path):
    checkouts = pool(repo, f"cat {tmp_path}/network")
    with pytest.raises(SetupFailed, match="network"), checkouts.lease("HEAD", log) as checkout:
        checkout.check("true", log=tmp_path / "gate.log", timeout_s=60)
    (tmp_path / "network").write_text("up")
    with checkouts.lease(git(repo, "rev-parse", "HEAD"), log) as checkout:
        assert checkout.check("true", log=tmp_path / "gate.log", timeout_s=60).ok
        assert log.read_text() == "up"


def test_what_lands_is_what_was_gated_so_a_gate_that_changes_tracked_files_fails(repo, log):
    with pool(repo).lease(git(repo, "rev-parse", "HEAD"), log) as checkout:
        checked = checkout.check("echo fixed >README.md; git commit -qam sly", log=log, timeout_s=60)
    assert (checked.exit, checked.ok, checked.changed) == (0, False, ("README.md",))


def test_junit_failures_are_named_and_an_old_or_broken_report_excuses_nothing(repo, log):
    report = (
        '<testsuites><testsuite><testcase classname="t.a" name="ok"/><testcase classname="t.a" name="bad"><failure/>'
        '</testcase><testcase name="boom"><error/></testcase>'
        '<testcase name="s"><skipped/></testcase></testsuite></testsuites>'
    )
    with pool(repo).lease(commit(repo, {"report": report}), log) as checkout:
        found = [
            checkout.check(command, log=log, timeout_s=60, junit="*.xml").failures
            for command in ("cp report r.xml; false", "false", "head -c 50 report >r.xml; false")
        ]
    assert found == [("t.a::bad", "boom"), (), ("unreadable report r.xml",)]


def test_a_checkout_recovers_from_stale_locks_and_from_losing_its_files(repo, log):
    head = git(repo, "rev-parse", "HEAD")
    checkouts = pool(repo)
    with checkouts.lease(head, log) as first, checkouts.lease(head, log) as second:
        (first.git.own_dir / "index.lock").touch()
        (second.path / ".git").unlink()
    with checkouts.lease(head, log) as one, checkouts.lease(head, log) as two:
        assert (one.path, two.path) == (first.path, second.path)
        assert [checkout.check("test -f README.md", log=log, timeout_s=60).ok for checkout in (one, two)] == [
            True,
            True,
        ]
    assert len(git(repo, "worktree", "list").splitlines()) == 3


def test_a_gate_gets_submodules_from_the_owners_copy_and_the_included_files(repo, log, tmp_path):
    library = make_repo(tmp_path / "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/lib")
    head = commit(repo, {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    (repo / ".env").write_text("KEY=1\n")
    library.rename(tmp_path / "unreachable")
    settings = (repo / ".git/config").read_text()
    for _ in range(2):
        with pool(repo).lease(head, log) as checkout:
            assert checkout.check("cat .env vendor/lib/README.md", log=log, timeout_s=60).ok
    assert (repo / ".git/config").read_text() == settings


def test_a_routed_gate_reports_as_a_local_one_does(repo, log):
    report = '<testsuite><testcase name="bad"><failure/></testcase></testsuite>'
    gate = "test -f installed && mkdir out && cp 'ré port' out/r.xml && echo x >README.md; echo said; exit 3"
    with pool(repo).lease(commit(repo, {"ré port": report}), log) as checkout:
        options = {"setup": "touch installed", "log": log, "timeout_s": 60, "junit": "**/*.xml"}
        checked = check_through("sh -c", checkout, gate, **options)
        assert (checked.exit, checked.tail, checked.failures, checked.changed) == (3, "said", ("bad",), ("README.md",))
        assert git(checkout.path, "status", "--porcelain") == ""
        assert check_through("false", checkout, gate, **options) is None


def test_a_gate_that_a_killed_deck_left_running_is_ended_before_its_checkout_is_used_again(repo, log, tmp_path):
    gate = f"echo $$ >{tmp_path}/p; mv {tmp_path}/p {tmp_path}/pid; exec sleep 999"
    code = f"""
from tests.repo.test_checkouts import pool
from pathlib import Path
with pool(Path({str(repo)!r})).lease("main", Path({str(log)!r})) as checkout:
    checkout.check({gate!r}, log=Path({str(log)!r}), timeout_s=999)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2]) as deck:
        wait_until((tmp_path / "pid").exists)
        deck.kill()
    assert not is_gone(tmp_path / "pid")
    with pool(repo).lease("main", log):
        assert is_gone(tmp_path / "pid")


@pytest.mark.parametrize(("hides", "seen"), [(True, "[] []"), (False, "[owners] [/agent]")])
def test_setup_gets_no_login_of_the_forge_where_one_is_used(repo, log, monkeypatch, hides, seen):
    monkeypatch.setenv("GH_TOKEN", "owners")
    monkeypatch.setenv("SSH_AUTH_SOCK", "/agent")
    setup = Setup('echo "[$GH_TOKEN] [$SSH_AUTH_SOCK]"; false')
    checkouts = Checkouts(Git(repo), repo.parent / "checkouts", setup, hides_logins=hides)
    with checkouts.lease("main", log) as checkout, pytest.raises(SetupFailed) as failed:
        checkout.set_up()
    assert seen in failed.value.outcome.tail
    assert ("read-only token" in str(failed.value)) is hides


def test_a_checkout_that_already_holds_the_commit_is_put_right_whatever_the_last_command_did(repo, log):
    head = commit(repo, {"src/a": "a\n"})
    look = f'test "$(cat src/a) $(git rev-parse HEAD) $(ls src)" = "a {head} a"'
    hidden = "git update-index --skip-worktree src/a; echo b >src/a"
    for mess in ("touch src/new", "echo b >src/a", hidden, "git update-ref --no-deref HEAD HEAD^", "true"):
        with pool(repo).lease(head, log) as checkout:
            assert checkout.check(look, log=log, timeout_s=60).ok
            checkout.check(mess, log=log, timeout_s=60)


def test_refs_are_read_as_git_reads_them_loose_packed_or_dangling(repo):
    first, second = git(repo, "rev-parse", "HEAD"), commit(repo, {"a": "a"})
    git(repo, "update-ref", "refs/loopdeck/a", first)
    git(repo, "pack-refs", "--all")
    git(repo, "update-ref", "refs/heads/main", first)
    git(repo, "symbolic-ref", "refs/loopdeck/link", "refs/heads/main")
    git(repo, "update-ref", "refs/loopdeck/folder/b", second)
    (repo / ".git/refs/loopdeck/lost").write_text("1" * len(first))
    names = ("a", "link", "folder/b", "folder", "lost", "none")
    assert [Git(repo).resolve(f"refs/loopdeck/{name}") for name in names] == [first, first, second, "", "", ""]
    assert Git(repo).resolve("HEAD") == first


def test_an_edit_that_git_converts_away_does_not_reach_the_next_command(repo, log):
    head = commit(repo, {".gitattributes": "a text\n", "a": "a\n"})
    # With old file times, git has no reason of its own to write the index again.
    settle = "touch -t 200001010000 $(git ls-files); git update-index --refresh"
    for command in (settle, r"printf 'a\r\n' >a", "test $(wc -c <a) = 2"):
        with pool(repo).lease(head, log) as checkout:
            assert checkout.check(command, log=log, timeout_s=60).ok


def test_a_submodule_that_differs_as_soon_as_it_is_checked_out_fails_no_gate(repo, log):
    inner = make_repo(repo.parent / "inner")
    git(repo.parent, "config", "--global", "filter.stamp.smudge", "cat; echo stamp")
    git(repo.parent, "config", "--global", "filter.stamp.clean", "cat")
    commit(inner, {".gitattributes": "a filter=stamp\n", "a": "a\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner), "lib")
    git(repo, "commit", "-qm", "Add lib")
    with pool(repo).lease("HEAD", log) as checkout:
        assert checkout.check("test -f lib/a", log=log, timeout_s=60).ok


def test_what_lands_is_what_was_gated_when_the_owner_changes_how_git_converts_files(repo, log):
    head = commit(repo, {".gitattributes": "a filter=key\n", "a": "locked\n"})
    settle = "touch -t 200001010000 a; git update-index --refresh"
    with pool(repo).lease(head, log) as checkout:
        assert checkout.check(settle, log=log, timeout_s=60).ok
    git(repo, "config", "filter.key.smudge", "sed s/locked/open/")
    git(repo, "config", "filter.key.clean", "sed s/open/locked/")
    with pool(repo).lease(head, log) as checkout:
        assert (checkout.path / "a").read_text() == "open\n"
