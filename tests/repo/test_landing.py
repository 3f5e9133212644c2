import os
import subprocess
import sys
import threading

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.repo import candidates
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.compose import Composer, Entry, Regenerate
from loopdeck.repo.git import HOOK_TIMEOUT_S, Git
from loopdeck.repo.landing import Blocked, Landed, Moved, OwnerEditsInTheWay, land
from loopdeck.repo.snapshot import commit_tree, working_tree
from loopdeck.repo.target import PushResult, Target, fetch, find_target, no_push_environment, push, try_push
from tests.support import commit, git, wait_until

MAIN = Target("main")


def lane(repo, name, files):
    path = repo / ".loopdeck/worktrees" / name
    candidates.open_worktree(Git(repo), path, git(repo, "rev-parse", "main"))
    for file, text in files.items():
        (path / file).parent.mkdir(parents=True, exist_ok=True)
        (path / file).write_text(text)
    return path


def take(repo, path, **options):
    return candidates.take(Git(repo), path, git(repo, "rev-parse", "main"), f"refs/loopdeck/t/{path.name}", **options)


def compose(repo, changes, regenerate=None, subject="Do it"):
    entries = [Entry(task, subject, take(repo, lane(repo, task, files)).commit) for task, files in changes.items()]
    log = repo.parent / "setup.log"
    with Checkouts(Git(repo), repo.parent / "checkouts").lease(git(repo, "rev-parse", "main"), log) as checkout:
        return Composer(checkout, log, 60).compose(entries, regenerate or Regenerate())


def hook(repo, name, script):
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    (repo / ".git/hooks" / name).chmod(0o755)


@pytest.fixture
def remote(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", str(repo), "remote.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "remote.git"))
    return tmp_path / "remote.git"


def test_a_candidate_has_the_lanes_commits_and_files_but_not_the_board_or_included_files(repo):
    base = commit(repo, {"backlog/t.md": "To Do\n", ".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    (repo / ".env").write_text("SECRET\n")
    path = lane(repo, "w1", {"né w.txt": "n\n", "backlog/t.md": "Done\n", "backlog/new.md": "x\n", ".gitignore": ""})
    commit(path, {"own.txt": "o\n", ".env": "SECRET\n"})
    status = git(path, "status", "--porcelain")
    candidate = take(repo, path, leave_out=["backlog"])
    assert candidate.files == (".gitignore", "né w.txt", "own.txt")
    assert git(repo, "rev-parse", f"{candidate.commit}^@") == base
    assert git(path, "status", "--porcelain") == status
    (path / "later.txt").write_text("l\n")
    assert take(repo, path) == candidate


def test_no_work_is_lost_when_a_lane_changed_its_worktree_after_the_candidate(repo):
    same, changed = lane(repo, "w1", {"a": "a\n"}), lane(repo, "w2", {"b": "b\n"})
    known = [take(repo, same).commit, take(repo, changed).commit]
    (changed / "late").write_text("late\n")
    assert candidates.close_worktree(Git(repo), same, known) == ""
    assert git(repo, "show", candidates.close_worktree(Git(repo), changed, known) + ":late") == "late"
    assert candidates.close_worktree(Git(repo), changed, known) == ""
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_a_lane_moves_to_a_new_base_with_its_conflicts_marked_and_a_second_try_changes_nothing(repo):
    old = git(repo, "rev-parse", "HEAD")
    path = lane(repo, "w1", {"README.md": "lane\n", "new.txt": "new\n"})
    new = commit(repo, {"README.md": "main\n", "other.txt": "o\n"})
    for _ in range(2):
        assert candidates.rebase(Git(repo), path, old, new, "refs/loopdeck/t/moved") == ("README.md",)
        assert git(path, "status", "--porcelain") == "M README.md\n?? new.txt"
        assert (path / "README.md").read_text().count("<<<<<<<") == 1
    assert git(path, "rev-parse", "HEAD") == new


def test_overlaps_merge_three_way_a_conflict_is_left_out_and_no_identity_is_needed(repo, home):
    commit(repo, {"list": "1\n2\n3\n4\n5\n"})
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    changes = {"A-1": {"list": "one\n2\n3\n4\n5\n"}, "A-2": {"list": "uno\n2\n3\n4\n5\n", "x": "x"}}
    done = compose(repo, {**changes, "A-3": {"list": "1\n2\n3\n4\nfive\n"}}, subject="# --amend $(x)\nTask: Z-9")
    assert done.conflicts == {"A-2": ("list",)}
    assert git(repo, "show", f"{done.head}:list") == "one\n2\n3\n4\nfive"
    assert git(repo, "ls-tree", "--name-only", done.head).split() == ["README.md", "list"]
    log = git(repo, "log", "--format=%s|%(trailers:key=Task,valueonly,separator=%x2C)", f"main..{done.head}")
    assert log.splitlines() == ["# --amend $(x) Task: Z-9|A-3", "# --amend $(x) Task: Z-9|A-1"]


def test_hooks_may_mend_or_refuse_a_commit(repo):
    hook(
        repo,
        "pre-commit",
        "[ -e bad ] && echo no bad files && exit 1\ngrep -q ugly a && echo neat >a && exit 1\nexit 0",
    )
    done = compose(repo, {"A-1": {"a": "ugly\n"}, "A-2": {"bad": "x"}, "A-3": {"c": "c\n"}})
    assert done.refused == {"A-2": "no bad files"}
    assert list(done.commits) == ["A-1", "A-3"]
    assert git(repo, "show", f"{done.head}:a") == "neat"


def test_generated_files_are_rebuilt_once_and_never_conflict(repo):
    commit(repo, {"index": ""})
    changes = {"A-1": {"a.txt": "a", "index": "a.txt\n"}, "A-2": {"b.txt": "b", "index": "b.txt\n"}}
    done = compose(repo, changes, Regenerate("ls *.txt >index", lambda path: path == "index"))
    assert list(done.commits) == ["A-1", "A-2"]
    assert git(repo, "show", f"{done.head}:index") == "a.txt\nb.txt"


def test_no_work_is_lost_when_a_batch_lands_beside_the_owners_edits(repo):
    base = commit(repo, {"staged": "1\n"})
    head = compose(repo, {"A-1": {"a": "a\n"}}).head
    git(repo, "config", "branch.main.mergeOptions", "--squash")
    (repo / "README.md").write_text("mine\n")
    (repo / "staged").write_text("2\n")
    git(repo, "add", "staged")
    assert [land(Git(repo), MAIN, base, head) for _ in range(2)] == [Landed(), Landed()]
    assert git(repo, "rev-parse", "main") == head
    assert git(repo, "status", "--porcelain") == "M README.md\nM  staged"


def test_no_work_is_lost_to_a_batch_that_collides_with_edited_untracked_or_ignored_files(repo):
    base = git(repo, "rev-parse", "HEAD")
    head = compose(repo, {"A-1": dict.fromkeys(["README.md", "new", "local", "dir/x", "file", "free"], "lane\n")}).head
    (repo / ".git/info/exclude").write_text("local\n")
    (repo / "file").mkdir()
    mine = ["README.md", "new", "local", "dir", "file/inner"]
    for name in mine:
        (repo / name).write_text("mine\n")
    assert land(Git(repo), MAIN, base, head) == OwnerEditsInTheWay(("README.md", "dir/x", "file", "local", "new"))
    assert {(repo / name).read_text() for name in mine} == {"mine\n"}
    assert git(repo, "rev-parse", "main") == base


@pytest.mark.parametrize("away", [False, True])
def test_what_lands_is_what_was_gated_so_a_target_that_moved_either_way_is_not_landed_on(repo, away):
    start = git(repo, "rev-parse", "HEAD")
    base = commit(repo, {"b": "b\n"})
    head = compose(repo, {"A-1": {"a": "a\n"}}).head
    ahead = commit(repo, {"c": "c\n"})
    for tip, result in ((ahead, Moved()), (start, Moved()), (base, Landed())):
        git(repo, "checkout", "-q", "-B", "main", tip)
        if away:
            git(repo, "checkout", "-q", "--detach")
        assert land(Git(repo), MAIN, base, head) == result
    assert git(repo, "rev-parse", "main") == head
    assert (repo / "a").exists() != away


def test_landing_waits_for_the_owners_lock_and_rebase(repo):
    base = commit(repo, {"b": "b\n"})
    head = compose(repo, {"A-1": {"a": "a\n"}}).head
    (repo / ".git/index.lock").touch()
    assert "index.lock" in land(Git(repo), MAIN, base, head).reason
    (repo / ".git/index.lock").unlink()
    subprocess.run(["git", "rebase", "--exec", "false", "HEAD~"], cwd=repo, capture_output=True)
    waiting = land(Git(repo), MAIN, base, head)
    assert isinstance(waiting, Blocked) and "rebase" in waiting.reason


def test_no_work_is_lost_because_a_git_write_outlives_a_killed_deck_and_is_waited_for(repo, tmp_path):
    hook(repo, "pre-commit", f"touch {tmp_path}/begun; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo fine")
    code = "from loopdeck.repo.git import *; Git(Path.cwd()).write('commit', '--allow-empty', '-m', 'In flight')"
    with subprocess.Popen([sys.executable, "-c", code], cwd=repo, start_new_session=True) as deck:
        wait_until((tmp_path / "begun").exists)
        os.killpg(deck.pid, 9)
    stale = repo / ".git/refs/loopdeck/x.lock"
    stale.parent.mkdir()
    stale.touch()
    threading.Timer(0.2, (tmp_path / "go").touch).start()
    Git(repo).settle()
    assert git(repo, "log", "-1", "--format=%s") == "In flight"
    assert not stale.exists()


def test_the_target_is_the_checked_out_branch_or_else_the_default(repo):
    git(repo, "branch", "-m", "trunk")
    assert find_target(Git(repo)) == Target("trunk")
    git(repo, "checkout", "-q", "--detach")
    assert find_target(Git(repo)) == Target("trunk")
    git(repo, "branch", "other")
    with pytest.raises(Refusal, match="target:"):
        find_target(Git(repo))
    with pytest.raises(Refusal, match="no branch named --all"):
        find_target(Git(repo), "--all")


def test_a_push_is_never_forced_and_tells_a_race_from_a_refusal(repo, remote):
    target, base = find_target(Git(repo)), git(repo, "rev-parse", "HEAD")
    theirs = commit(repo, {"theirs": "t\n"})
    assert push(Git(repo), target, theirs) == (PushResult.DONE, "")
    git(repo, "reset", "-q", "--hard", base)
    assert push(Git(repo), target, commit(repo, {"ours": "o\n"}))[0] == PushResult.BEHIND
    assert fetch(Git(repo), target) == git(remote, "rev-parse", "main") == theirs
    assert try_push(Git(repo), target) == ""
    git(repo, "merge", "-q", "--no-edit", theirs)
    (remote / "hooks/pre-receive").write_text("#!/bin/sh\necho protected branch; exit 1\n")
    (remote / "hooks/pre-receive").chmod(0o755)
    outcome, reason = push(Git(repo), target, git(repo, "rev-parse", "HEAD"))
    assert outcome == PushResult.REFUSED and "protected branch" in reason
    assert fetch(Git(repo), Target("new", "origin", "refs/heads/new")) == ""


@pytest.mark.parametrize("push_url", [False, True])
def test_a_lanes_push_fails_while_a_test_suites_own_push_works(repo, remote, tmp_path, push_url):
    if push_url:
        git(repo, "remote", "set-url", "--push", "origin", str(remote))
    git(tmp_path, "init", "-q", "--bare", "scratch.git")
    changes = no_push_environment(Git(repo))
    env = {name: value for name, value in {**os.environ, **changes}.items() if value is not None}
    pushed = [
        subprocess.run(["git", "push", to, "HEAD:refs/heads/x"], cwd=repo, env=env, capture_output=True, text=True)
        for to in ("origin", str(tmp_path / "scratch.git"))
    ]
    assert pushed[0].returncode != 0 and "lanes-may-not-push" in pushed[0].stderr
    assert pushed[1].returncode == 0
    assert changes["SSH_AUTH_SOCK"] is None


def test_hooks_that_only_the_owners_checkout_has_still_run(repo):
    hook(repo, "commit-msg", "echo wrong form; exit 1")
    (repo / ".git/hooks").rename(repo / "ignored hooks")
    git(repo, "config", "core.hooksPath", "ignored hooks")
    assert compose(repo, {"A-1": {"a": "a\n"}}).uncommittable == {"A-1": "wrong form"}


def test_a_sparse_checkout_loses_no_file_and_its_gate_sees_the_whole_tree(repo, tmp_path):
    base = commit(repo, {"near/a": "a\n", "far/b": "b\n"})
    git(repo, "sparse-checkout", "set", "near")
    head = compose(repo, {"A-1": {"near/new": "n\n", "other/new": "o\n"}}).head
    assert git(repo, "diff", "--name-only", base, head).split() == ["near/new", "other/new"]
    with Checkouts(Git(repo), tmp_path / "checkouts").lease(head, tmp_path / "log") as checkout:
        assert (checkout.path / "far/b").exists()
    assert land(Git(repo), MAIN, base, head) == Landed()


def test_no_work_is_lost_when_setup_rewrites_a_file_that_the_lane_had_changed(repo):
    path = lane(repo, "w1", {"README.md": "the lane's\n"})
    before = commit_tree(Git(repo), working_tree(Git(path)), ["main"], "Before setup")
    (path / "README.md").write_text("the lane's, rewritten\n")
    set_up = commit_tree(Git(repo), working_tree(Git(path)), [before], "After setup")
    assert git(repo, "show", f"{take(repo, path, set_up=set_up).commit}:README.md") == "the lane's"


def test_a_hook_that_never_ends_holds_up_neither_a_lane_nor_a_landing(repo, monkeypatch):
    for name in ("post-checkout", "post-merge"):
        hook(repo, name, f"touch {repo.parent}/{name}; exec sleep 999")
    wait = subprocess.Popen.wait

    def time_is_up_once_the_hook_runs(process, timeout=None):
        if timeout != HOOK_TIMEOUT_S:
            return wait(process, timeout)
        wait_until((repo.parent / ("post-merge" if "merge" in process.args else "post-checkout")).exists)
        raise subprocess.TimeoutExpired(process.args, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", time_is_up_once_the_hook_runs)
    base, done = git(repo, "rev-parse", "main"), compose(repo, {"A": {"a": "1"}})
    assert land(Git(repo), MAIN, base, done.head) == Landed() and (repo / "a").exists()
