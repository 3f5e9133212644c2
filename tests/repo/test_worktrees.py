import shutil

import pytest

from loopdeck.model.agent import Changes
from loopdeck.model.errors import Refusal
from loopdeck.repo import worktrees
from loopdeck.repo.ignored import hide
from loopdeck.repo.snapshot import changes
from tests.support import commit, git, make_repo


def make(repo, name="fix"):
    return worktrees.for_agent(repo, name, repo / ".loopdeck" / "worktrees")


def test_a_worktree_takes_the_next_free_name_and_stays_out_of_status(tmp_path):
    repo = make_repo(tmp_path / "café du coin")
    first, second = make(repo), make(repo)
    git(repo, "branch", "loopdeck/fix-3")
    assert (first.path, first.branch) == (repo / ".loopdeck/worktrees/loopdeck-fix", "loopdeck/fix")
    assert (second.path.name, second.branch) == ("loopdeck-fix-2", "loopdeck/fix-2")
    assert make(repo).branch == "loopdeck/fix-4"
    assert make(repo, "--force ..x").branch == "loopdeck/force-x"
    assert git(repo, "status", "--porcelain") == ""


def test_a_branch_named_loopdeck_moves_the_prefix(repo):
    git(repo, "branch", "loopdeck")
    assert make(repo).branch == "loopdeck-2/fix"


def test_there_is_none_outside_git_or_before_the_first_commit(tmp_path):
    assert make(tmp_path) is None
    git(tmp_path, "init", "-q")
    assert make(tmp_path) is None


def test_inherited_git_variables_do_not_misdirect(repo, tmp_path, monkeypatch):
    other = make_repo(tmp_path / "other")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(other / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
        make(repo)
    assert "loopdeck/fix" in git(repo, "branch")
    assert "loopdeck" not in git(other, "branch")


def test_a_record_counts_only_when_git_lists_that_folder_on_that_branch(repo, tmp_path):
    tree = make(repo)
    assert worktrees.is_listed(repo, tree.path, tree.branch)
    assert not worktrees.is_listed(repo, tree.path, "loopdeck/other")
    assert not worktrees.is_listed(repo, repo, "main")
    assert not worktrees.is_listed(repo, tmp_path, tree.branch)
    shutil.rmtree(tree.path)
    assert not worktrees.is_listed(repo, tree.path, tree.branch)


def test_only_ignored_files_that_are_named_are_copied(repo):
    commit(repo, {".gitignore": ".env\n*.key\n", ".worktreeinclude": ".env\nnotes.txt\n"})
    (repo / "app").mkdir()
    for name in (".env", "app/.env", "a.key", "notes.txt"):
        (repo / name).write_text(name)
    make(repo, "first")
    tree = make(repo)
    assert git(tree.path, "ls-files", "--others").split() == [".env", "app/.env"]


def test_changes_count_commits_edits_and_untracked_files_without_touching_the_index(repo):
    tree = make(repo)
    commit(tree.path, {"a.txt": "1\n2\n"})
    (tree.path / "README.md").write_text("new\n")
    (tree.path / "né w.txt").write_text("x\n")
    (tree.path / "logo.bin").write_bytes(b"\0\1")
    before = git(tree.path, "status", "--porcelain")
    assert changes(tree.path, tree.base) == Changes(files=4, added=4, removed=1)
    assert git(tree.path, "status", "--porcelain") == before


def test_no_work_is_lost_by_removing_a_worktree_with_a_commit_and_an_untracked_file(repo):
    tree = make(repo)
    made = commit(tree.path, {"a.txt": "a\n"})
    (tree.path / "b.txt").write_text("b\n")
    with pytest.raises(Refusal, match="not merged"):
        worktrees.remove(repo, tree)
    kept = worktrees.remove(repo, tree, keep=True)
    assert not tree.path.exists()
    assert git(repo, "show", f"{kept}:b.txt") == "b"
    assert git(repo, "rev-parse", f"{kept}^") == made


def test_no_work_is_lost_when_an_agent_left_its_branch_or_made_a_repository(repo):
    tree = make(repo)
    commit(tree.path, {"a.txt": "a\n"})
    git(tree.path, "checkout", "-q", "--detach", "main")
    assert worktrees.holds_work(repo, tree)
    make_repo(tree.path / "inner")
    with pytest.raises(Refusal, match="inner"):
        worktrees.remove(repo, tree, keep=True)
    assert (tree.path / "inner/README.md").exists()


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_merged_work_is_noticed_and_can_be_removed(repo, how):
    tree = make(repo)
    assert not worktrees.is_merged(repo, tree) and not worktrees.holds_work(repo, tree)
    commit(tree.path, {"a.txt": "a\n"})
    commit(repo, {"other.txt": "o\n"})
    assert not worktrees.is_merged(repo, tree)
    git(repo, "merge", "-q", "--no-commit", how, tree.branch)
    git(repo, "commit", "-qm", "Merge")
    (tree.path / "late.txt").write_text("late\n")
    assert not worktrees.is_merged(repo, tree)
    (tree.path / "late.txt").unlink()
    assert worktrees.is_merged(repo, tree)
    assert worktrees.remove(repo, tree) == ""
    assert git(repo, "branch", "--format=%(refname:short)") == "main"


def test_exclude_lines_are_anchored_and_written_once(repo):
    (repo / ".git/info/exclude").write_text("*.tmp")
    for _ in range(2):
        hide(repo, repo / "codex", repo.parent / "elsewhere")
    assert (repo / ".git/info/exclude").read_text() == "*.tmp\n/codex/\n"
