import hashlib
from dataclasses import replace

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.board.selection import queue
from loopdeck.formats import layout
from loopdeck.formats.charter import read_charter, render_charter
from loopdeck.formats.guarded import guarded_paths, matches
from loopdeck.formats.lint import lint_charter
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.formats.selectors import parse_priorities
from loopdeck.formats.standing import read_standing, with_allowed
from loopdeck.model.charter import Charter, Land, Selector, WaveRow
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from tests.board.boards import CHARTER, SAVED, add, make_board, put, write

TEXT = CHARTER.replace("{standing}", "none")


def read(tmp_path, content):
    return replace(read_charter(write(tmp_path / "charter-x-loop3.md", content)), sha256="")


def test_another_roots_charter_is_read_as_it_is(tmp_path):
    charter = read_charter(write(tmp_path / "charter-x-loop3.md", TEXT))
    assert (charter.name, charter.lanes, charter.gate, charter.provider) == ("loop3", 2, ("make test",), "claude")
    assert (charter.aim, charter.land, charter.budget) == ("Make recipe import dependable.", None, 1799733600)
    assert charter.priorities == (Selector("label", "import"), Selector("status", "To Do"))
    assert (charter.exclude_ids, charter.exclude_labels) == (("PAN-9",), ("design",))
    assert charter.guarded_paths == ("db/**", "{api,web}/keys.py")
    assert charter.first_wave[1] == WaveRow(
        "PAN-5", "merge duplicates", "pantry/store.py, db/**", "senior", "data model", "migration 0007"
    )
    assert charter.decisions == ("PAN-5: the older recipe keeps its name.",)
    assert charter.sha256 == hashlib.sha256(TEXT.encode()).hexdigest()
    assert [text.split("`")[1].split(":")[0] for text in charter.unhonoured] == ["root", "overnight", "authority"]


@pytest.mark.parametrize(
    "typed",
    [
        *(save(TEXT) for save in SAVED.values()),
        TEXT.replace("lanes:", "Lanes :").replace("gate: ", " GATE: ").replace("## First wave", "##  first WAVE"),
        TEXT.replace("make test", "`make test`").replace('"To Do"', "“To Do”").replace("PAN-9", "pan-9"),
        TEXT.replace("| PAN-4", "\x1b[32m| PAN-4").replace("budget:", "```\nlanes: 9\n## No\n```\nbudget:"),
    ],
    ids=[*SAVED, "case", "quotes", "fence"],
)
def test_a_charter_reads_the_same_however_it_was_typed(tmp_path, typed):
    assert read(tmp_path, typed) == read(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lanes: many", ":2: `lanes` is 'many'"),
        ("land: merge", ":2: `land` is 'merge', but must be one of: local, push, ask"),
        ("budget: 2027-13-01T00:00Z", ":2: `budget`"),
        ("gate:", ":2: it has no `gate`"),
        ("already-red: everything", ":2: in `already-red`"),
    ],
)
def test_a_value_that_cannot_be_followed_is_refused_with_its_line(tmp_path, line, cause):
    with pytest.raises(Refusal, match=cause):
        read(tmp_path, TEXT.replace("\n\n", f"\n{line}\n", 1))


def test_what_cannot_be_honoured_is_named(tmp_path):
    text = "# Charter: p loop3\ngate: x\nlanding: pr\npreflight: y\ngate: z\npriorities: vibes\nexclude: big ones\n"
    charter = read(tmp_path, text + "gate-route: the build farm\n")
    assert charter.land is Land.PR
    assert "landing" in read(tmp_path, text + "land: local\n").unhonoured[0]
    for name, said in zip(("preflight", "line 5", "vibes", "big ones", "gate-route"), charter.unhonoured, strict=True):
        assert name in said
    assert read(tmp_path, text + "gate-route: run `ssh -T big`, else local\n").runner_command == "ssh -T big"


def test_what_is_written_is_lint_clean_and_reads_back(tmp_path):
    standing = write(tmp_path / "my files/standing.md", "allow: make lint\n")
    charter = Charter(
        "pantry",
        3,
        ("make test", "`which ruff` check", "sort <in> out"),
        aim="Speed",
        provider="standin",
        autonomy=Autonomy.FULL,
        network=True,
        land=Land.ASK,
        priorities=(Selector("status", "To Do"),),
        exclude_ids=("PAN-9",),
        exclude_labels=("needs-owner", "two words"),
        red_commands=("sort <in> out",),
        red_tests=("tests.a::test_b[<x> `y`]",),
        standing_path=str(standing),
        standing_sha256=hashlib.sha256(standing.read_bytes()).hexdigest(),
        budget=1799733600,
        first_wave=(WaveRow("PAN-4", "a | b (c)", "x.py", "senior", "hard one", "migration 7"),),
        decisions=("One.",),
    )
    back = read(tmp_path, render_charter(charter, {"PAN-9": "smile :) label:x PAN-4 <b>"}))
    assert lint_charter(tmp_path / "charter-x-loop3.md") == []
    filled = {name: getattr(back, name) for name in ("harness", "root", "overnight", "path", "standing_path")}
    assert back == replace(charter, **filled)
    assert read_standing(back).allow == ("make lint",)

    write(standing, "allow: make lint\nallow: rm\n")
    assert read_standing(back).allow == () and "sha256 differs" in read_standing(back).problem


def test_the_standing_file_keeps_the_owners_lines():
    assert (
        with_allowed("May read logs.\n- allow: `a`\nallow: b\n", ["a", "c"])
        == "May read logs.\n- allow: `a`\nallow: c\n"
    )
    assert with_allowed("allow: b\n", []) == "No standing grants.\n"
    assert with_allowed("No standing grants.\n", ["a"]) == "allow: a\n"


@pytest.mark.parametrize("save", [str.encode, *SAVED.values()])
def test_loopmd(tmp_path, save):
    text = "# Loop: p\nTier: Guarded\ngate: make test\nlanding: pr\nguarded-paths: `a/{b,c}`, d\n\nProse: here.\n\n"
    write(tmp_path / "LOOP.md", save(text + "## Lane brief\n\n- No floats.\n\n## Traps\n- x\n"))
    facts = read_loopmd(tmp_path)
    assert (facts.guarded, facts.gate, facts.guarded_paths) == (True, "make test", ("a/{b,c}", "d"))
    assert facts.lane_brief == "- No floats." and facts.lands_by_pull and not facts.unhonoured


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("", None),
        ("ci-required: none", ()),
        ('ci-required: lint, "test (3.11, linux)"', ("lint", "test (3.11, linux)")),
    ],
)
def test_loopmd_names_the_required_checks(tmp_path, line, names):
    write(tmp_path / "LOOP.md", f"# Loop: p\n{line}\n".encode())
    assert read_loopmd(tmp_path).ci_required == names


def test_the_queue_is_ranked_and_says_what_holds_each_task(tmp_path):
    put(tmp_path, "---\nid: m-0\ntitle: 'M7: billing'\n---\n", "m-0 - m7.md", "milestones")
    add(tmp_path, 1)
    add(tmp_path, 2, priority="high")
    add(tmp_path, 3, labels="[Import]")
    add(tmp_path, 4, milestone="m-0")
    add(tmp_path, 5, "In Progress")
    add(tmp_path, 6, "Parked")
    add(tmp_path, 7, dependencies="[1]")
    add(tmp_path, 8)
    add(tmp_path, "8.1", parent_task_id="pan-8", labels="[Needs-Owner]")
    add(tmp_path, 9)
    add(tmp_path, 10, "Done")
    add(tmp_path, 11, "Someday")
    add(tmp_path, 12, ordinal=5)
    add(tmp_path, 13)
    priorities = parse_priorities('label:import > milestone:M7 > status:"to do"')
    charter = Charter("p", 1, (), priorities=priorities, exclude_ids=("PAN-09",), first_wave=(WaveRow("PAN-13"),))
    board = read_board(tmp_path)
    assert [(item.task.id[4:], item.hold) for item in queue(board, charter)] == [
        *((number, "") for number in ("13", "3", "4", "2", "12", "1")),
        ("5", "in progress elsewhere"),
        ("6", "parked"),
        ("7", "needs PAN-1"),
        ("8", "has open subtasks: PAN-8.1"),
    ]
    assert "PAN-1" not in {item.task.id for item in queue(board, replace(charter, priorities=priorities[:1]))}
    assert {item.task.id: item.hold for item in queue(board, Charter("p", 1, ()))}["PAN-11"] == "its status is Someday"


def test_done_work_is_not_redone_when_done_is_not_the_last_status(tmp_path):
    make_board(tmp_path, "task_prefix: pan\nstatuses: [To Do, In Progress, Done, Wontfix]\n")
    add(tmp_path, 1, "Done")
    add(tmp_path, 2, dependencies="[1]")
    assert [(item.task.id, item.hold) for item in queue(read_board(tmp_path), Charter("p", 1, ()))] == [("PAN-2", "")]


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("db/**", "db/a/b.py", "src/db/b.py"),
        ("*.sql", "a/b/C.SQL", "a.sqlite"),
        ("infra", "x/infra/a", "infrastructure/a"),
        ("/infra/", "infra/a", "x/infra/a"),
        ("src/*.py", "src/a.py", "src/x/a.py"),
        ("src/**/keys.{py,ts}", "src/keys.ts", "src/a/keys.js"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
        ("app/[id]/[ab].ts", "app/[id]/a.ts", "app/[id]/c.ts"),
        ("app/(shop)/@modal", "app/(shop)/@modal/a", "app/shop/modal/a"),
        ("{db/**, *.pem }", "x/.hidden/a.pem", "x/db/a"),
        ("{db}/**", "db/a", "x/db/a"),
        ("./db/**", "db", "dbs"),
        ("*.sql", "a\nb/c\n.sql", "a.sql.txt"),
        ("!keep", "!keep", "other"),
    ],
)
def test_globs(glob, inside, outside):
    assert matches(glob, inside) and not matches(glob, outside)


def test_a_glob_with_too_many_alternatives_stands_for_every_path():
    assert matches("{a,b}" * 40, "README.md")


def test_what_is_guarded_by_default():
    guarded = ["src/auth/x.py", "user_auth.py", "db/migrations/1.py", ".github/workflows/ci.yml", "loopdeck.toml"]
    guarded += [".github/copilot/settings.json", ".github/hooks/start.json"]
    routine = ["src/author.py", "README.md", "tests/test_cart.py", "secretary.js"]
    assert guarded_paths([*guarded, *routine, "pay/x.py"], ["pay/**"]) == [*guarded, "pay/x.py"]


def test_loops_are_numbered_from_all_of_their_files(tmp_path):
    assert (layout.next_number(tmp_path), layout.newest_charter(tmp_path)) == (1, None)
    for name in ("charter-2027-01-02-loop9.md", "charter-smoke-loop10.md", "loop12/LANE.md"):
        write(tmp_path / "codex" / name, "")
    assert layout.next_number(tmp_path) == 13
    assert layout.closeout_path(layout.newest_charter(tmp_path)).name == "closeout-smoke-loop10.md"
