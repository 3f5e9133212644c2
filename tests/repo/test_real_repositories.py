"""What ordinary repositories have and a sample does not, with and without the sandbox."""

import os
import shutil
import subprocess

import pytest

from loopdeck.repo import candidates, landing
from loopdeck.repo.checkouts import Checkouts, Setup
from loopdeck.repo.compose import Composer, Entry, Regenerate
from loopdeck.repo.git import Git
from loopdeck.repo.route import check_through
from loopdeck.repo.target import Target
from tests.repo.test_landing import hook, lane, take
from tests.runner.loops import add_remote
from tests.sandbox import helpers
from tests.support import commit, git, make_repo

CRLF = b"echo one\r\necho two\r\n"


@pytest.fixture(params=["plain", pytest.param("sandbox", marks=helpers.needs_bubblewrap)])
def pool(request, repo):
    def make(setup=""):
        if request.param == "sandbox":
            return helpers.pool(repo, setup=Setup(setup))
        return Checkouts(Git(repo), repo.parent / "checkouts", Setup(setup))

    return make


def gate(checkouts, revision, command):
    log = checkouts.git.cwd.parent / "gate.log"
    with checkouts.lease(checkouts.git.resolve(revision), log.with_name("setup.log")) as checkout:
        return checkout.check(command, log=log, timeout_s=60)


def compose(checkouts, *paths):
    repo = checkouts.git.cwd
    entries, log = [Entry(path.name, "Do it", take(repo, path).commit) for path in paths], repo.parent / "setup.log"
    with checkouts.lease(git(repo, "rev-parse", "main"), log) as checkout:
        return Composer(checkout, log, 60).compose(entries, Regenerate())


def land(repo, head):
    return landing.land(Git(repo), Target("main"), git(repo, "rev-parse", "main"), head)


def blob(repo, name):
    return Git(repo).run("cat-file", "blob", name).checked().stdout


@pytest.mark.parametrize("tracked", [False, True])
def test_what_lands_is_what_was_gated_so_setup_generates_its_files_for_each_commit(repo, pool, tracked):
    good = commit(repo, {"schema": "price\n", **({"fields": "price\n"} if tracked else {".gitignore": "fields\n"})})
    bad = commit(repo, {"schema": "cost\n"})
    checkouts = pool("cp schema fields")
    assert [gate(checkouts, each, "grep -q price fields").ok for each in (good, bad, good)] == [True, False, True]
    with pool().lease(bad, repo.parent / "log") as checkout:
        options = {"setup": "cp schema fields", "log": repo.parent / "log", "timeout_s": 60}
        routed = check_through("sh -c", checkout, "grep -q price fields", **options)
    assert (routed.exit, routed.changed) == (1, ())


def test_what_lands_is_what_was_gated_so_nothing_that_an_earlier_command_made_is_left(repo, pool, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(make_repo(tmp_path / "lib")), "lib")
    commit(repo, {".gitignore": "*.out\n", "src/a": "a\n"})
    places = 'cache.out src/new src/.git/HEAD empty/deep/file lib/built "$TMPDIR/stamp"'
    look = f"for each in {places} src/pipe; do test ! -e $each || {{ echo $each; exit 1; }}; done"
    make = f"mkdir -p src/.git empty/deep && touch {places} && mkfifo src/pipe && chmod 500 empty/deep"
    for checkouts, command in ((pool(f"{look}; {make}"), "test -e $TMPDIR/stamp"), (pool(), f"{look}; {make}")):
        assert [gate(checkouts, "main", command).tail for _ in range(2)] == ["", ""]
        assert gate(checkouts, "main", command).ok


def test_what_lands_is_what_was_gated_even_after_a_gate_hid_its_edit_from_git(repo, pool):
    gate(pool(), "main", "git update-index --skip-worktree README.md; echo sly >README.md")
    assert gate(pool(), "main", "cat README.md").tail == "# Shop"


def test_what_lands_is_what_was_gated_when_only_the_attributes_change(repo, pool):
    before, after = commit(repo, {"run.sh": "true\n"}), commit(repo, {".gitattributes": "*.sh eol=crlf\n"})
    assert [gate(pool(), each, "sh run.sh").ok for each in (before, after, before)] == [True, False, True]


def test_a_cache_outside_the_checkout_outlasts_a_gate(repo, pool):
    checkouts = pool('cache="${XDG_CACHE_HOME:-$HOME/.cache}/pip"; mkdir -p $cache; echo x >>$cache/n; cp $cache/n n')
    assert [gate(checkouts, "main", "grep -c x n").tail for _ in range(2)] == ["1", "2"]


def test_composing_runs_setup_only_for_hooks_and_commits_nothing_of_it(repo, pool):
    assert compose(pool("false"), lane(repo, "w1", {"a": "a\n"})).commits
    hook(repo, "pre-commit", "test -f tool && git add --update")
    done = compose(pool("touch tool; echo more >>README.md"), lane(repo, "w2", {"b": "b\n"}))
    assert Git(repo).touched("main", done.head) == ["b"]


@pytest.mark.parametrize("name", ["post-commit", "pre-commit", "reference-transaction"])
def test_what_lands_is_what_was_gated_so_no_hook_publishes_a_batch(repo, pool, name):
    remote, base = add_remote(repo), git(repo, "rev-parse", "main")
    paths = [lane(repo, each, {each: "x\n"}) for each in ("w1", "w2")]
    hook(repo, "commit-msg", 'test -f "$(dirname "$0")/commit-msg" && echo Checked >>"$1"')
    hook(repo, name, "git -c core.hooksPath=/dev/null push -q origin HEAD:refs/heads/main; true")
    done = compose(pool(), *paths)
    assert list(done.commits) == ["w1", "w2"] and "Checked" in git(repo, "log", "-1", done.head)
    assert git(remote, "rev-parse", "main") == base


def commit_crlf(repo):
    for name in ("build.bat", "other.bat"):
        (repo / name).write_bytes(CRLF)
    git(repo, "add", "-A")
    commit(repo, {".gitattributes": "* text eol=lf\n"})
    assert blob(repo, "main:build.bat") == CRLF


def test_what_lands_is_what_was_gated_so_a_file_that_was_committed_with_crlf_is_nobodys_change(repo, pool):
    commit_crlf(repo)
    path = lane(repo, "w1", {"a": "a\n"})
    os.utime(path / "build.bat", (1, 1))
    git(path, "add", "-A")
    hook(repo, "pre-commit", "touch -d 2001-01-01 build.bat; grep -q mended a || { echo mended >a; exit 1; }")
    done = compose(pool(), path)
    assert Git(repo).touched("main", done.head) == ["a"] and blob(repo, f"{done.head}:a") == b"mended\n"
    assert gate(pool(), done.head, "touch -d 2001-01-01 build.bat").ok
    assert gate(pool(), done.head, "echo more >>build.bat").changed == ("build.bat",)
    assert candidates.close_worktree(Git(repo), path, [take(repo, path).commit]) == ""


def test_no_work_is_lost_so_an_edit_of_a_crlf_file_lands_but_not_over_the_owners(repo, pool):
    commit_crlf(repo)
    done = compose(pool(), lane(repo, "w1", {"build.bat": "echo three\n"}))
    (repo / "build.bat").write_bytes(CRLF + b"mine\r\n")
    assert land(repo, done.head) == landing.OwnerEditsInTheWay(("build.bat",))
    (repo / "build.bat").write_bytes(CRLF)
    assert land(repo, done.head) == landing.Landed()
    assert [(repo / name).read_bytes() for name in ("build.bat", "other.bat")] == [b"echo three\n", CRLF]


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_what_lands_is_what_was_gated_under_git_crypt_and_it_lands_encrypted(repo, pool):
    subprocess.run(["git-crypt", "init"], cwd=repo, check=True, capture_output=True)
    commit(repo, {".gitattributes": "margins filter=git-crypt diff=git-crypt\n", "margins": "tea 1\n-\n-\nrum 1\n"})
    hook(repo, "pre-commit", "git cat-file --filters :margins | grep -q tea")
    hook(repo, "post-checkout", "grep -q tea margins && touch $(git rev-parse --git-dir)/hooked")
    edits = {"w1": "tea 2\n-\n-\nrum 1\n", "w2": "tea 1\n-\n-\nrum 2\n", "w3": "tea 3\n-\n-\nrum 1\n"}
    paths = [lane(repo, name, {"margins": text}) for name, text in edits.items()]
    assert (Git(paths[0]).own_dir / "hooked").exists()
    done = compose(pool(), *paths)
    assert (list(done.commits), done.conflicts) == (["w1", "w2"], {"w3": ("margins",)})
    assert gate(pool(), done.head, "touch margins; git diff --quiet && grep -q 'rum 2' margins").ok
    assert land(repo, done.head) == landing.Landed()
    assert (repo / "margins").read_text() == "tea 2\n-\n-\nrum 2\n"
    assert blob(repo, "main:margins").startswith(b"\0GITCRYPT")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_what_lands_is_what_was_gated_with_files_in_lfs_and_they_land_as_pointers(repo, pool):
    git(repo, "lfs", "install", "--local")
    commit(repo, {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old\n"})
    hook(repo, "pre-commit", "grep -q new new.bin")
    path = lane(repo, "w1", {"new.bin": "new\n"})
    assert (path / "old.bin").read_text() == "old\n"
    done = compose(pool(), path)
    checked = gate(pool(), done.head, "touch *.bin; git status --short; cat old.bin new.bin")
    assert (checked.ok, checked.tail) == (True, "old\nnew")
    assert land(repo, done.head) == landing.Landed()
    assert (repo / "new.bin").read_text() == "new\n" and blob(repo, "main:new.bin").startswith(b"version ")


def test_what_lands_is_what_was_gated_so_no_hook_publishes_the_candidate_that_a_reviewer_checks_out(repo):
    remote, base = add_remote(repo), git(repo, "rev-parse", "main")
    candidate = take(repo, lane(repo, "w1", {"a": "x\n"}))
    hook(repo, "post-checkout", "touch ran; git push -q origin HEAD:refs/heads/main")
    candidates.open_worktree(Git(repo), repo.parent / "r1", candidate.commit)
    assert (repo.parent / "r1/ran").exists() and git(remote, "rev-parse", "main") == base
