import os

import pytest

from loopdeck.history.stories import tail
from loopdeck.model import diff
from loopdeck.model.diff import DiffLine, comment_on, files_of, numbered
from loopdeck.model.loop import Phase
from loopdeck.model.story import MARKS, Timeline, TimelineRow
from loopdeck.repo import diffs
from loopdeck.repo.git import Git
from tests.support import commit, git


def read(repo):
    base, tree = diffs.in_worktree(Git(repo), repo, "", "HEAD")
    return {file.path: (file, diffs.lines_of(Git(repo), file)) for file in diffs.changed_files(Git(repo), base, tree)}


def test_every_kind_of_change_is_told_whatever_the_owners_git_settings(repo, monkeypatch):
    monkeypatch.setattr(diffs, "MAX_FILE_BYTES", 5000)
    text = "".join(f"line {number}\n" for number in range(1, 21))
    commit(repo, {"edit.py": text, "old name": text.upper(), "gone": "x\n", "run.sh": "true\n", "swap": "file\n"})
    for key, value in {"color.ui": "always", "diff.external": "false", "diff.context": "9"}.items():
        git(repo, "config", key, value)
    (repo / "edit.py").write_text(text.replace("line 10\n", "ten\x1b[2J\r\n"))
    (repo / "old name").rename(repo / "né\tw [b]*")
    (repo / "gone").unlink()
    (repo / "run.sh").chmod(0o755)
    (repo / "swap").unlink()
    (repo / "swap").mkdir()
    (repo / "swap/inner").write_text("+++ no newline")
    (repo / "logo.png").write_bytes(b"\x89PNG\0\1")
    (repo / "big.txt").write_text("text\n" * 2000)
    (repo / "empty").touch()
    os.symlink("edit.py", repo / "link")
    status = git(repo, "status", "--porcelain")

    found = read(repo)

    assert git(repo, "status", "--porcelain") == status
    file, lines = found["edit.py"]
    assert (file.status, file.added, file.removed, len(lines)) == ("M", 1, 1, 9)
    assert lines[4:7] == (
        DiffLine("-", "line 10", 10, 0),
        DiffLine("+", "ten\\x1b[2J␍", 0, 10),
        DiffLine(" ", "line 11", 11, 11),
    )
    assert {path: [line.text for line in lines if line.kind != "@"] for path, (_, lines) in found.items()} == {
        "edit.py": [line.text for line in lines[1:]],
        "né\tw [b]*": ["Renamed from 'old name', unchanged."],
        "gone": ["x"],
        "run.sh": ["Mode 100644 → 100755."],
        "swap": ["file"],
        "swap/inner": ["+++ no newline", "No newline at end of file"],
        "logo.png": ["Binary file: 6 bytes."],
        "big.txt": ["Too large to show: 10,000 bytes."],
        "empty": ["An empty file."],
        "link": ["edit.py", "No newline at end of file"],
    }


def test_before_the_first_commit_all_is_new(tmp_path):
    git(tmp_path, "init", "-q", "fresh")
    (tmp_path / "fresh/a").write_text("a\n")
    assert read(tmp_path / "fresh")["a"][0].status == "A"


def test_what_is_left_out_is_said(monkeypatch):
    monkeypatch.setattr(diff, "MAX_LINES", 3)
    lines = numbered(f"@@ -0,0 +1,5 @@\n+{'x' * 2100}\n+b\n+c\n+d\n+e\n")
    assert lines[1].text.endswith("x [100 more characters]")
    assert lines[-1].text.startswith("3 more lines are left out")


def test_a_patch_from_a_card_is_split_into_files():
    first, second = files_of("--- a/x.py\n+++ b/x.py\n@@ -4 +4 @@\n-a\n+b\n--- /dev/null\n+++ b/y\n@@\n+c\n", "?")
    assert (first.path, first.lines[2]) == ("x.py", DiffLine("+", "b", 0, 4))
    assert (second.path, second.status, second.lines[1]) == ("y", "A", DiffLine("+", "c"))
    assert [file.path for file in files_of("-a\n+b", "notes.md")] == ["notes.md"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (DiffLine("+", "  x = 1", 0, 7), "On a.py:7: Why?\n> x = 1"),
        (DiffLine("-", "x = 0", 6, 0), "On a.py, old line 6 (removed): Why?\n> x = 0"),
        (DiffLine("!", "Binary file"), "On a.py: Why?"),
    ],
)
def test_a_comment_names_its_file_and_line(line, said):
    assert comment_on("a.py", line, "Why?") == said


def test_the_timeline_shows_what_took_most_of_each_slice():
    phases = ((20, Phase.WORKING), (58, Phase.PROVING), (59, Phase.WORKING), (70, Phase.PROVING), (80, Phase.LANDED))
    timeline = Timeline("loop1", 0, 100, (TimelineRow("T-1", "", ("w1",), phases),))
    assert "".join(MARKS[cell][0] if cell else " " for cell in timeline.cells(timeline.tracks[0], 10)) == "  ▆▆▆▆▆▂✓ "


def test_a_log_is_shown_as_a_terminal_would_have_left_it(tmp_path):
    (tmp_path / "log").write_bytes(b"\x1b[32mok\x1b[0m\r\n10%\r90%\n")
    assert tail(tmp_path / "log") == "ok\n90%"
