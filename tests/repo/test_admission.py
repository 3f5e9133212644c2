import base64
import itertools
import os
import random
import string
import subprocess
import sys

import pytest

from loopdeck.landing.concerns import OwnersWord
from loopdeck.repo import candidates, diffs
from loopdeck.repo.admission import secrets, unseen
from loopdeck.repo.admission.contents import MAX_BYTES
from loopdeck.repo.admission.sorting import TaskWords, in_history
from loopdeck.repo.command import run_command
from loopdeck.repo.git import Git
from loopdeck.repo.weakened import weakenings
from tests.support import commit, git

_random = random.Random(7)
NOISE = "".join(_random.choices(string.ascii_letters + string.digits, k=36))
TOKEN = f"ghp_{NOISE}"
BODY = base64.encodebytes(_random.randbytes(300)).decode()
KEY = "-----BEGIN RSA {0}-----\n{1}-----END RSA {0}-----\n".format("PRIVATE KEY", BODY)


class Lane:
    def __init__(self, repo, files=None):
        self.git, self.path = Git(repo), repo.parent / "lane"
        commit(repo, {"app.py": "x = 1\n", **(files or {})})
        self.base, self.taken = self.git.resolve("HEAD"), 0
        candidates.open_worktree(self.git, self.path, self.base)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def sh(self, command):
        subprocess.run(command, shell=True, check=True, cwd=self.path, capture_output=True)

    def take(self, **asked):
        self.taken += 1
        return candidates.take(self.git, self.path, self.base, f"refs/loopdeck/c{self.taken}", asked=TaskWords(**asked))


def paths(taken):
    return sorted(concern.path for concern in taken.withheld.concerns)


@pytest.mark.parametrize("committed", [False, True])
def test_what_lands_leaves_litter_out_and_names_it(repo, committed):
    lane = Lane(repo)
    litter = ["env/pyvenv.cfg", "env/lib/six.py", "web/node_modules/a/b.js", "src/__pycache__/a.pyc", "débug [1].log"]
    lane.write({"a.txt": "x", ".bashrc": "", **dict.fromkeys(litter, "x")})
    lane.sh("git add -A && git commit -qm All" if committed else "true")
    taken = lane.take()
    assert taken.files == ("a.txt",) and not taken.withheld.concerns
    assert taken.withheld.left_out == (".bashrc", "débug [1].log", "env", "src/__pycache__", "web/node_modules")


def test_what_lands_holds_no_secret_and_none_is_printed(repo):
    lane = Lane(repo)
    held = {
        "app.py": f"x = 1\nclient = Client({TOKEN!r})\n",
        "prod.env": "A=b\n",
        "notes/deploy.txt": KEY,
        "account.json": '{"private_key": "' + KEY.replace("\n", "\\n") + '"}',
        "config.yml": f"db_password: {NOISE[:24]}\n",
        "db.ini": f"url = postgres://app:{NOISE[4:24]}@db/app\n",
        "model.js": f"call('sk-ant-api03-{NOISE}')\n",
        "aws.txt": f"AKIA{NOISE[:16].upper()}\n",
    }
    lane.write({"a.txt": "x", **held})
    taken = lane.take()
    assert taken.files == ("a.txt",) and paths(taken) == sorted(held)
    allowed = lane.take(word=OwnersWord(allowed=taken.withheld.concerns))
    assert set(allowed.files) == {"a.txt", *held} and not allowed.withheld.concerns
    lines = [diffs.lines_of(lane.git, file) for file in diffs.changed_files(lane.git, lane.base, allowed.tree)]
    shown = f"{taken.withheld} {allowed.patch} {lines} {diffs.whole_patch(lane.git, lane.base, allowed.tree)}"
    assert not [part for part in (NOISE[4:16], NOISE[:16].upper(), "A=b", *BODY.split()[:-1]) if part in shown]

    lane.write({"app.py": f"client = Client('ghp_{NOISE[::-1]}')\n"})
    assert paths(lane.take(word=OwnersWord(allowed=taken.withheld.concerns))) == ["app.py"]


def test_what_lands_holds_no_copy_of_the_owners_own_secret_even_in_a_test(repo, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", NOISE)
    lane = Lane(repo)
    lane.write({"tests/test_a.py": f"call({NOISE!r})\n"})
    assert paths(lane.take()) == ["tests/test_a.py"]


def test_ordinary_work_lands_unasked(repo):
    lane = Lane(repo, {".gitignore": "dist/\n*.xml\n*.o\n.cache/\n", "old.py": f"T = {TOKEN!r}\n", "kept.log": "1"})
    work = {
        "tests/test_auth.py": f"TOKEN = 'ghp_{NOISE[::-1]}'\n",
        "tests/fixtures/server.log": "x",
        "tests/fixtures/node_modules/a.js": "x",
        "package-lock.json": f'{{"js-tokens": {{"integrity": "sha512-{BODY[:76]}"}}}}',
        ".env.example": "API_KEY=your-key-goes-here\n",
        "pem.py": "HEADER = '-----BEGIN RSA " + "PRIVATE KEY-----'\npassword = read_password_from_keyring\n",
        "README.md": "postgres://user:password@localhost/db and AKIAIOSFODNN7" + "EXAMPLE\n",
        "moved.py": f"T = {TOKEN!r}\n",
        "kept.log": "2",
    }
    lane.write({**work, "dist/app.js": "x", "junit.xml": "x", "src/a.o": "x", ".cache/a": "x"})
    (lane.path / "logo.png").write_bytes(_random.randbytes(500_000))
    (lane.path / "tests/app").symlink_to("../app.py")
    taken = lane.take()
    assert set(taken.files) == {*work, "logo.png", "tests/app"}
    assert not taken.withheld.concerns and not taken.withheld.left_out


@pytest.mark.parametrize("name", ["new.dump", "app.py", "data/forced.dump"])
def test_what_lands_holds_no_very_large_file_and_git_never_stores_it(repo, name):
    lane = Lane(repo, {".gitignore": "data/\n"})
    lane.write({name: "", "a.txt": "x"})
    lane.sh(f"git add --force --intent-to-add {name}" if "/" in name else "true")
    os.truncate(lane.path / name, MAX_BYTES + 1)
    taken = lane.take()
    assert taken.files == ("a.txt",) and paths(taken) == [name]
    assert not lane.git.ok("cat-file", "-e", git(lane.path, "hash-object", name))
    assert name in lane.take(word=OwnersWord(allowed=taken.withheld.concerns)).files


def test_what_lands_holds_no_link_that_leaves_the_repository(repo):
    lane = Lane(repo)
    lane.sh('mkdir d; ln -s "$PWD/app.py" absolute; ln -s ../../x d/up; ln -s .. d/top; ln -s d/top/.. through')
    taken = lane.take()
    assert taken.files == ("d/top",) and paths(taken) == ["absolute", "d/up", "through"]


@pytest.mark.parametrize(
    "then",
    [
        "true",
        "git -C lib add . && git -C lib commit -qm A",
        "git -C lib add . && git -C lib commit -qm A && git add lib",
    ],
)
def test_no_work_is_lost_in_a_nested_repository(repo, then):
    lane = Lane(repo)
    lane.write({"lib/a.py": "x", "a.txt": "x"})
    lane.sh(f"git init -q lib && git -C lib config user.name A && git -C lib config user.email a@b && {then}")
    taken = lane.take()
    assert taken.files == ("a.txt",) and [(c.path, c.can_land) for c in taken.withheld.concerns] == [("lib", False)]


def test_no_work_is_lost_in_a_submodule_and_a_published_commit_of_it_lands(repo):
    git(repo.parent, "clone", "-q", str(repo), "library")
    commit(repo.parent / "library", {"a": "1"})
    commit(repo.parent / "library", {"a": "2"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(repo.parent / "library"), "lib")
    lane = Lane(repo)
    lane.write({"lib/__pycache__/a.pyc": "x"})
    assert paths(lane.take()) == []
    lane.write({"lib/a": "3"})
    assert "edits" in lane.take().withheld.concerns[0].why
    lane.sh("git -C lib -c user.name=A -c user.email=a@b commit -qam Three")
    taken = lane.take()
    assert taken.files == () and "its remote" in taken.withheld.concerns[0].why
    lane.sh("git -C lib checkout -q HEAD~2")
    taken = lane.take()
    assert taken.files == ("lib",) and paths(taken) == []


def test_no_work_is_lost_to_gitignore(repo):
    lane = Lane(repo, {".gitignore": "*.csv\nprivate/\n"})
    before = unseen.present(lane.git.at(lane.path))
    lane.write({"seed.csv": "x"})
    unseen.note_setup(lane.git.at(lane.path), before)
    lane.write({"data/prices.csv": "x", "private/deep/notes.md": "x"})
    taken = lane.take(details="Write data/prices.csv from seed.csv.")
    found = {concern.path: concern.needs_owner for concern in taken.withheld.concerns}
    assert found == {"data/prices.csv": True, "private/deep/notes.md": False}
    assert lane.take(word=OwnersWord(allowed=taken.withheld.concerns[:1])).files == ("data/prices.csv",)


def test_what_lands_takes_no_secret_along_in_an_earlier_commit(repo):
    lane = Lane(repo)
    commit(lane.path, {"a.txt": "x"})
    assert in_history(lane.git, lane.base, git(lane.path, "rev-parse", "HEAD"), lane.take().tree) == []
    commit(lane.path, {"key.txt": KEY, "node_modules/a.js": "x"})
    lane.sh("git rm -qr key.txt node_modules && git commit -qm Tidy")
    assert in_history(lane.git, lane.base, git(lane.path, "rev-parse", "HEAD"), lane.take().tree) == [
        "key.txt",
        "node_modules",
    ]


@pytest.mark.parametrize(
    ("command", "files", "changed", "is_rule"),
    [
        ("sh ci/a.sh", {"ci/a.sh": '. "$(dirname "$0")/b.sh"', "ci/b.sh": "bash -e tools/c"}, "tools/c", True),
        ("cd ci && ./a.sh", {}, "ci/a.sh", True),
        ("make check", {"Makefile": "check:\n\t@python3 scripts/v.py src/a.c\n"}, "scripts/v.py", True),
        ("make check", {"Makefile": "check:\n\t@python3 scripts/v.py src/a.c\n"}, "src/a.c", False),
        ("npm test", {"package.json": '{"scripts": {"test": "node run.js"}}'}, "run.js", True),
        ("python -m checks.all", {"checks/all.py": "from checks import sums\nimport shop"}, "checks/sums.py", True),
        ("python -m checks.all", {"checks/all.py": "from checks import sums\nimport shop"}, "shop.py", False),
        ("python v.py", {"v.py": "run(['sh', 'more.sh'])"}, "more.sh", True),
        ("sh g.sh", {"g.sh": 'for f in steps/*.sh; do sh "$f"; done'}, "steps/one.sh", True),
        ("./app | diff - expected.txt", {}, "expected.txt", True),
        ('test 3 -lt "$(cat limit)"', {}, "limit", True),
        ("lint --config=style.cfg src", {}, "style.cfg", True),
        ("grep -qf patterns out.txt", {}, "patterns", True),
        ("grep -qf patterns out.txt", {}, "out.txt", False),
        ("uv run prove.py", {}, "prove.py", True),
        ("ruff check shop.py", {}, "shop.py", False),
        ("node --test checks", {}, "checks/total.js", True),
        ("python -c 'import verify; verify.run()'", {}, "verify.py", True),
        ("python -m pytest", {}, "pytest.py", True),
        ("pytest", {}, "pytest.ini", True),
        ("pytest", {}, "tests/unit/conftest.py", True),
        ("make test", {}, "Makefile", True),
        ("make test", {"Makefile": "include mk/test.mk\n"}, "mk/test.mk", True),
        ("npm test", {}, ".npmrc", True),
        ("test -f a.txt && pytest tests src", {}, "a.txt", False),
        ('test -f a.txt || { echo "fails: test -f a.txt"; exit 1; }', {}, "a.txt", False),
        ("wc -c a.txt && echo run a.txt", {}, "a.txt", False),
    ],
)
def test_done_is_measured_by_rules_that_the_work_cannot_change_unreviewed(repo, command, files, changed, is_rule):
    commit(repo, {**files, changed: "one\n"})
    commit(repo, {changed: "two\n"})
    found = weakenings(Git(repo), git(repo, "rev-parse", "HEAD^"), git(repo, "rev-parse", "HEAD"), [command])
    assert found == ([f"changes the gate's set-up in {changed}"] if is_rule else [])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("tests/helpers.py", "def same(a, b):\n    return a == b\n", "def same(a, b):\n    a = b\n    return a == b\n"),
        ("tests/data/total.json", "3\n", "2\n"),
        ("web/__snapshots__/cart.snap", "3\n", "2\n"),
        ("tests/test_total.py", "CASES = [\n    (1, 2, 3),\n]\n", "CASES = [\n    (1, 2, 2),\n]\n"),
    ],
)
def test_done_is_measured_against_expectations_that_the_work_cannot_change_unreviewed(repo, name, before, after):
    base = commit(repo, {name: before})
    assert weakenings(Git(repo), base, commit(repo, {name: after})) == [f"changes what tests expect in {name}"]


@pytest.mark.parametrize(
    "text",
    [
        TOKEN,
        f"Authorization: Bearer {NOISE}",
        f"//registry/:_authToken={NOISE.lower()}",
        f"xoxb-2931847560-9384756102-{NOISE[:24]}",
        f"Stripe('sk_live_{NOISE[:24]}')",
        f"glpat-{NOISE[:20]}",
        f"<password>{NOISE[:14]}</password>",
        f"os.environ['DB_PASSWORD'] = '{NOISE[:14]}'",
        f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.{NOISE}",
        KEY.replace("\n", "\r\n"),
    ],
    ids=itertools.count(),
)
def test_a_secret_in_a_text_is_found_and_hidden(text):
    assert secrets.holds_secret(f"Use {text} here.")
    shown = secrets.hidden(f"Use {text} here.")
    assert shown.startswith("Use ") and shown.endswith(" here.") and not secrets.holds_secret(shown)
    assert NOISE[:12].lower() not in shown.lower() and BODY[:20] not in shown


def test_ordinary_text_holds_no_secret():
    text = "Fix 9fceb02d0ae598e95dc970b74767f19372d61af8. private_key: RSAPrivateKey, token = os.environ['API_TOKEN']"
    assert not secrets.holds_secret(text) and secrets.hidden(text) == text


def test_a_secret_that_a_command_prints_is_not_in_its_log(repo, tmp_path):
    (repo / "key").write_text(f"{TOKEN}\n{KEY}")
    result = run_command("cat key; echo end", repo, log=tmp_path / "log", timeout_s=60, env=os.environ, mark="test")
    said = result.tail + result.log.read_text()
    assert result.tail.endswith("end") and not [part for part in (NOISE, *BODY.split()) if part in said]


def test_no_work_is_lost_and_no_litter_is_kept_when_a_worktree_goes(repo):
    lane = Lane(repo)
    lane.write({"a.txt": "x", "node_modules/a.js": "x"})
    assert candidates.close_worktree(lane.git, lane.path, [lane.take().commit]) == ""
    candidates.open_worktree(lane.git, lane.path, lane.base)
    lane.write({"a.txt": "x", "node_modules/a.js": "x", "prod.env": "A=1"})
    kept = candidates.close_worktree(lane.git, lane.path, [lane.take().commit])
    assert lane.git.touched(lane.base, kept) == ["a.txt", "prod.env"]


def test_a_deck_starts_without_loading_the_scanner():
    code = "import sys, loopdeck.deck.deck, loopdeck.runner.workspaces; sys.exit('detect_secrets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
