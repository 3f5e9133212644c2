"""Run by test_disk.py, in a process whose disk ignores letter case."""

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.repo import candidates
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.compose import Composer, Entry, Regenerate
from loopdeck.repo.git import Git
from loopdeck.repo.landing import Landed, OwnerEditsInTheWay, land
from loopdeck.repo.target import Target
from tests.harness import deck_at
from tests.support import commit, git


@pytest.mark.parametrize("new", ["src/Cart.py", "Src/cart.py"])
def test_a_rename_of_letter_case_is_kept_through_a_rebase_and_lands(repo, tmp_path, new):
    assert git(repo, "config", "core.ignorecase") == "true"
    old, lane, log = commit(repo, {"src/cart.py": "1\n"}), tmp_path / "lane", tmp_path / "log"
    candidates.open_worktree(Git(repo), lane, old)
    if new.startswith("src"):
        (lane / "src/cart.py").rename(lane / new)
    else:
        git(lane, "mv", "src", "between")
        git(lane, "mv", "between", "Src")
    base = commit(repo, {"other": "1\n"})
    assert candidates.rebase(Git(repo), lane, old, base, "refs/loopdeck/moved") == ()
    candidate = candidates.take(Git(repo), lane, base, "refs/loopdeck/taken")
    assert candidate.files == (new, "src/cart.py")
    with Checkouts(Git(repo), tmp_path / "checkouts").lease(base, log) as checkout:
        head = Composer(checkout, log, 60).compose([Entry("T-1", "Rename", candidate.commit)], Regenerate()).head
        checkout.switch(head, log)
        assert python_files(checkout.path) == [new]

    (repo / "src/cart.py").write_text("the owner's edit\n")
    assert isinstance(land(Git(repo), Target("main"), base, head), OwnerEditsInTheWay)
    git(repo, "checkout", "--", "src/cart.py")
    assert land(Git(repo), Target("main"), base, head) == Landed()
    assert python_files(repo) == [new] == git(repo, "ls-files", "*.py").split()
    assert git(repo, "status", "--porcelain") == ""


def python_files(folder):
    return [str(path.relative_to(folder)) for path in folder.glob("*/*.py")]


def test_two_tracked_names_that_differ_in_case_are_no_rename(repo, tmp_path):
    blob = git(repo, "rev-parse", "HEAD:README.md")
    git(repo, "-c", "core.ignorecase=false", "update-index", "--add", "--cacheinfo", f"100644,{blob},readme.md")
    git(repo, "commit", "-qm", "As made on Linux")
    candidates.open_worktree(Git(repo), tmp_path / "lane", base := git(repo, "rev-parse", "HEAD"))
    assert candidates.take(Git(repo), tmp_path / "lane", base, "refs/loopdeck/taken").files == ()


async def test_two_agents_never_share_a_folder(repo):
    async with deck_at(repo) as deck:
        await deck.agents.new("login", provider="standin", worktree=False)
        with pytest.raises(Refusal, match="already an agent"):
            await deck.agents.new("Login", provider="standin", worktree=False)
