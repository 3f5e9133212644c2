"""`loopdeck pr`, for a single agent and for a goal, through the whole product."""

from tests.harness import running_deck
from tests.real.forges.pulls import People
from tests.real.forges.site import WRITER
from tests.repo.test_admission import NOISE, TOKEN
from tests.support import commit, git, wait_until


def pull_in(cli, subject, words=""):
    def found():
        its = (each for each in cli.status()["pulls"] if each["subject"] == subject)
        return next((each for each in its if words in each["note"]), None)

    return wait_until(found, cli.status)


def test_a_single_agents_work_is_gated_opened_repaired_and_followed_to_its_merge(gitea, repo):
    commit(repo, {"LOOP.md": "# Loop: shop\ngate: test ! -e broken\n"})
    gitea.protect()
    people = People(gitea)
    with running_deck(repo) as cli:
        cli("new", "login", "--provider", "standin")
        worktree = repo / cli.status()["agents"][0]["worktree"]
        commit(worktree, {"login": "1", "broken": ""}, "The agent's own commit")
        refused = cli("pr", "login", "--yes", check=False)
        assert refused.returncode == 1 and "the gate fails" in refused.stderr and not people.pulls()

        (worktree / "broken").unlink()
        (worktree / "key.txt").write_text(TOKEN)
        assert "only the owner can let land" in cli("pr", "login", "--yes", check=False).stderr
        said = cli("pr", "login", "--yes", "--leave-out", "key.txt", "-m", f"Fix the login for @{WRITER}").stdout
        (pull,) = people.pulls()
        branch = f"origin/{pull['head']['ref']}"
        assert pull["html_url"] in said and "Fix the login" in pull["title"] and f"@{WRITER}" not in pull["title"]
        assert people.git("log", "--format=", "--name-only", f"origin/main..{branch}") == "login"

        people.check(pull["head"]["sha"], False, "the style is off")
        card = cli.item("escalation")
        assert "the style is off" in card["text"] and cli.status()["agents"][0]["pr"]["state"] == "repair"
        cli("answer", card["id"], "1")
        wait_until(lambda: "the style is off" in cli("capture", "login").stdout)

        people.push(pull["head"]["ref"], {"by-wanda": ""})
        (worktree / "key.txt").unlink()
        (worktree / "login").write_text("2")
        assert "Add a commit to pull request #1" in cli("pr", "login", "--yes", "-m", "Mend the style").stdout
        assert "by-wanda" in people.files(branch) and people.git("show", f"{branch}:login") == "2"
        people.check(people.git("rev-parse", branch))
        pull_in(cli, "login", "waits for somebody")
        assert "ci passed" in cli("status").stdout
        people.merge(pull["number"])
        assert "not the gated tree" not in pull_in(cli, "login", "merged by wanda")["note"]

        commit(repo, {"private": ""}, "Not pushed yet")
        cli("new", "other", "--provider", "standin")
        (repo / cli.status()["agents"][1]["worktree"] / "other").write_text("1")
        assert "would publish them" in cli("pr", "other", "--yes", check=False).stderr
    assert len(people.pulls()) == 1 and NOISE not in people.git("log", "--all", "-p")


def test_a_goal_is_opened_repaired_and_ends_when_its_pull_request_merges(github, repo):
    github.protect()
    people, before = People(github), git(repo, "rev-parse", "main")
    with running_deck(repo) as cli:
        script = "Add it [[write goal 1]][[next]][[write mended 1]]"
        cli("goal", script, "--check", "test -f goal", "--provider", "standin", "--yes")
        wait_until(lambda: any("merge" in item["title"] for item in cli.status()["inbox"]), cli.status)
        assert "/pull/1" in cli("pr", "goal1").stdout
        assert "`test -f goal` failed before this change" in people.pull(1)["body"]
        assert "has a pull request already" in cli("pr", "goal1", check=False).stderr

        people.check(people.pull(1)["head"]["sha"], False, "something is missing")
        wait_until(lambda: github.comments(1), cli.status)
        people.check(people.pull(1)["head"]["sha"])
        people.merge(1)
        wait_until(lambda: cli.status()["goals"][0]["state"] == "merged", cli.status)
    assert {"goal", "mended"} <= set(people.files()) and git(repo, "rev-parse", "main") == before


def test_prepare_rehearse_and_doctor_say_what_pull_requests_lack(github, repo):
    github.push()
    with running_deck(repo) as cli:
        flags = ("--yes", "--gate", "true", "--provider", "standin", "--auto-merge")
        assert "Choose `--land pr` too" in cli("prepare", *flags, check=False).stderr
        assert "No check is required on main" in cli("prepare", *flags, "--land", "pr").stderr
        github.protect()
        rehearsed = cli("rehearse", check=False).stdout
        assert "Pull requests into main need: ci." in rehearsed and "A dry push to origin works" in rehearsed
        github.log_in("")
        assert "gh auth login" in cli("doctor").stdout
    assert git(github.bare, "branch", "--format=%(refname:short)") == "main"
