from loopdeck.repo.git import Git
from loopdeck.repo.merging import catch_up
from tests.support import commit, git


def test_catching_up_is_finished_by_a_repeat_when_only_the_branch_had_moved(repo):
    head = git(repo, "rev-parse", "HEAD")
    commit(repo, {"fix": "1\n"})
    work = git(repo, "rev-parse", "HEAD")
    git(repo, "read-tree", head)
    assert git(repo, "status", "--porcelain")
    catch_up(Git(repo), head, work)
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (work, "")


def test_catching_up_leaves_a_branch_and_index_alone_that_the_agent_has_moved_on(repo):
    head = git(repo, "rev-parse", "HEAD")
    work = git(repo, "commit-tree", "-p", head, "-m", "Work", "HEAD^{tree}")
    commit(repo, {"own": "1\n"})
    (repo / "staged").write_text("1\n")
    git(repo, "add", "staged")
    own = git(repo, "rev-parse", "HEAD")
    catch_up(Git(repo), head, work)
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (own, "A  staged")
