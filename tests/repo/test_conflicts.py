import pytest

from loopdeck.repo import candidates
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.compose import Composer
from loopdeck.repo.conflicts import is_same_change
from loopdeck.repo.git import Git
from tests.repo.test_landing import compose, lane, take
from tests.support import commit, git

MD = "# Changes\n\n@## 1.0\n\n- Old.\n"
RST = "Changes\n=======\n\n@1.0\n---\n\n- Old.\n"
OPEN = "## Unreleased\n\n- Old,\n  wrapped.\n@\n## 1.0\n"

# A file with `@` where the sides differ, then what stands there in the base, on each side, and after the merge.
MERGED = {
    "entries of several lines": (
        *("CHANGES.md", OPEN, ""),
        *("- A\n  {pr}`1`\n", "- B\n  {pr}`1`\n", "- A\n  {pr}`1`\n- B\n  {pr}`1`\n"),
    ),
    "an entry that both add": ("CHANGES.md", OPEN, "", "- A\n- X\n", "- X\n- B\n", "- A\n- X\n- B\n"),
    "one side adds to the entry above": ("CHANGES.md", OPEN, "", "- A\n", "  More.\n", "  More.\n- A\n"),
    "one side edits the entry above": ("NEWS", "- 1\n@", "- 2\n", "- two\n", "- 2\n- 3\n", "- two\n- 3\n"),
    "one side edits the line below": ("NEWS", "- 1\n@", "  a\n", "  b\n", "  - 2\n  a\n", "  - 2\n  b\n"),
    "the same new heading": (
        *("CHANGELOG.md", MD, ""),
        *("## Unreleased\n\n- A\n\n", "## [Unreleased]\n\n- B\n\n", "## Unreleased\n\n- A\n- B\n\n"),
    ),
    "the same underlined heading": (
        *("CHANGES.rst", RST, ""),
        *("Unreleased\n----------\n\n- A\n\n", "Unreleased\n----------\n\n- B\n\n"),
        "Unreleased\n----------\n\n- A\n- B\n\n",
    ),
    "subheadings": (
        *("CHANGELOG.md", MD, ""),
        "## Unreleased\n\n### Added\n\n- A\n\n### Fixed\n\n- F\n\n",
        "## Unreleased\n\n### Added\n\n- B\n\n### Removed\n\n- R\n\n",
        "## Unreleased\n\n### Added\n\n- A\n- B\n\n### Fixed\n\n- F\n\n### Removed\n\n- R\n\n",
    ),
    "an entry stays under its heading": (
        *("CHANGELOG.md", OPEN, ""),
        *("\n### Fixed\n\n- F\n", "- B\n", "- B\n\n### Fixed\n\n- F\n"),
    ),
    "a spaced list": ("HISTORY.txt", "* 1\n\n* 2\n@", "", "\n* A\n", "\n* B\n", "\n* A\n\n* B\n"),
    "plain lines": ("NEWS", "News\n\n@Old.\n", "", "Did A.\n", "Did B.\n", "Did A.\nDid B.\n"),
    "no last line end": ("AUTHORS", "Ann@", "", "\nBo", "\nZoë", "\nBo\nZoë"),
    "ignore rules": (".gitignore", "*.pyc\n@", "", "dist/\n.env\n", ".env\nbuild/\n", "dist/\n.env\nbuild/\n"),
    "requirements": ("requirements/dev.txt", "a\n@", "", "b>=1\n", "c==2\n", "b>=1\nc==2\n"),
    "a document's bullets": ("docs/né w.md", "Text.\n\n- 1\n@\nText.\n", "", "- A\n", "- B\n", "- A\n- B\n"),
    "table rows": ("README.md", "| k | v |\n|---|---|\n@", "", "| a | 1 |\n", "| b | 2 |\n", "| a | 1 |\n| b | 2 |\n"),
    "a toctree": ("docs/index.rst", ".. toctree::\n\n   one\n@", "", "   a\n", "   b\n", "   a\n   b\n"),
    "a MyST toctree": ("docs/index.md", "```{toctree}\none\n@```\n", "", "a\n", "b\n", "a\nb\n"),
}
LEFT = {
    "the same entry changed": ("CHANGES.md", OPEN, "- X\n", "- A\n", "- B\n"),
    "the same entry continued": ("CHANGES.md", OPEN, "", "  A.\n", "  B.\n"),
    "an edit that joins the entry above": ("NEWS", "- 1\n@", "- 2\n", "  and 2\n", "- B\n- 2\n"),
    "two versions": ("CHANGES.md", MD, "", "## 1.1\n\n- A\n\n", "## 2.0\n\n- B\n\n"),
    "a release": ("CHANGES.md", "@- Old.\n", "## Unreleased\n", "## 1.1\n", "## Unreleased\n- B\n"),
    "code": ("app.py", "import os\n@", "", "import a\n", "import b\n"),
    "code with a changelog's name": ("history.py", "x = 1\n@", "", "a = 1\n", "b = 1\n"),
    "a YAML list": ("ci.yml", "steps:\n@", "", "- a\n", "- b\n"),
    "a build file": ("CMakeLists.txt", "project(x)\n@", "", "add(a)\n", "add(b)\n"),
    "prose": ("README.md", "Text.\n@", "", "It is red.\n", "It is blue.\n"),
    "a code block": ("README.md", "```yaml\n- 1\n@```\n", "", "- a\n", "- b\n"),
    "a literal block": ("README.rst", "So::\n\n  - 1\n@", "", "  - a\n", "  - b\n"),
    "numbered steps": ("README.md", "1. One\n@", "", "2. A\n", "2. B\n"),
    "one package twice": ("requirements.txt", "a\n@", "", "My_Lib==1\n", "my-lib==2\n"),
    "one row twice": ("README.md", "| k | v |\n|---|---|\n@", "", "| a | 1 |\n", "| a | 2 |\n"),
    "an exception to a rule": (".gitignore", "*.pyc\n@", "", "!keep.log\n", "*.log\n"),
    "a binary file": ("NEWS", "\0\n@", "", "a\n", "b\n"),
}


def composed(repo, path, text, base, ours, theirs):
    commit(repo, {path: text.replace("@", base)})
    return compose(repo, {"A": {path: text.replace("@", ours)}, "B": {path: text.replace("@", theirs)}})


def stored(repo, revision, path):
    return Git(repo).run("cat-file", "blob", f"{revision}:{path}").checked().stdout.decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("case", MERGED)
def test_entries_that_two_tasks_add_at_one_place_are_both_kept(repo, case, newline):
    path, text, *sides, merged = (each.replace("\n", newline) for each in MERGED[case])
    done = composed(repo, path, text, *sides)
    assert (done.conflicts, stored(repo, done.head, path)) == ({}, text.replace("@", merged))


@pytest.mark.parametrize("case", LEFT)
def test_a_conflict_that_needs_a_decision_is_left_to_the_lane(repo, case):
    done = composed(repo, *LEFT[case])
    assert (done.conflicts, done.head) == ({"B": (LEFT[case][0],)}, done.commits["A"])


def test_two_tasks_may_each_begin_the_changelog(repo):
    done = compose(repo, {name: {"NEWS.md": f"# News\n\nAll changes.\n\n## Next\n\n- {name}\n"} for name in "AB"})
    assert stored(repo, done.head, "NEWS.md") == "# News\n\nAll changes.\n\n## Next\n\n- A\n- B\n"


def test_a_files_own_merge_attribute_is_respected(repo):
    commit(repo, {".gitattributes": "NEWS -merge\n"})
    assert composed(repo, "NEWS", "- 1\n@", "", "- A\n", "- B\n").conflicts == {"B": ("NEWS",)}


def test_a_lane_that_moves_gets_markers_only_where_it_has_to_decide(repo):
    old = commit(repo, {".gitattributes": "NEWS text eol=crlf\n", "NEWS": "- 1\r\n", "a.py": "x = 0\n"})
    path = lane(repo, "w1", {"NEWS": "- 1\r\n- B\r\n", "a.py": "x = 2\n"})
    new = commit(repo, {"NEWS": "- 1\r\n- A\r\n", "a.py": "x = 1\n"})
    assert candidates.rebase(Git(repo), path, old, new, "refs/loopdeck/t/before") == ("a.py",)
    assert (path / "NEWS").read_bytes() == b"- 1\r\n- A\r\n- B\r\n"


def test_a_merge_of_two_branches_keeps_both_sides_entries(repo, tmp_path):
    commit(repo, {"NEWS": "- 1\n"})
    theirs = take(repo, lane(repo, "w1", {"NEWS": "- 1\n- B\n"})).commit
    ours = commit(repo, {"NEWS": "- 1\n- A\n"})
    with Checkouts(Git(repo), tmp_path / "checkouts").lease(ours, tmp_path / "log") as checkout:
        assert Composer(checkout, tmp_path / "log", 60).merge(theirs, "Merge") == ()
        head = checkout.git.resolve("HEAD")
    assert (stored(repo, head, "NEWS"), git(repo, "rev-parse", f"{head}^@").split()) == (
        "- 1\n- A\n- B\n",
        [ours, theirs],
    )


@pytest.mark.parametrize(
    ("resolved", "same"),
    [
        ("start\nother\ncheck\nuse\nend\n", True),
        ("start\ncheck\nuse\nother\nend\n", True),
        ("start\nother\nuse\ncheck\nend\n", False),
        ("start\nother\nend\ncheck\nuse\n", False),
        ("start\ncheck\nuse\nend\n", False),
        ("start\nother\n  check\nuse\nend\n", False),
    ],
)
def test_a_change_is_the_same_after_a_rebase_only_with_the_same_lines_in_the_same_place(repo, resolved, same):
    commit(repo, {"a.py": "start\nend\n"})
    old = take(repo, lane(repo, "w1", {"a.py": "start\ncheck\nuse\nend\n"}))
    commit(repo, {"a.py": "start\nother\nend\n"})
    new = take(repo, lane(repo, "w2", {"a.py": resolved}))
    assert is_same_change(Git(repo), (old.base, old.commit), (new.base, new.commit)) is same
