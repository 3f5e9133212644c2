"""Pull requests in the rows and on the morning's page, and the key that opens one."""

from pathlib import Path

from tests.real.forges.pulls import Ci, People
from tests.runner.loops import add_task, run_through, write_charter
from tests.support import commit
from tests.ui.driving import at_the_deck


async def test_the_morning_and_the_rows_follow_pull_requests_and_a_key_opens_one(gitea, repo, monkeypatch):
    monkeypatch.setattr("loopdeck.ui.screens.merge.GUARD_S", 0)
    commit(repo, {"LOOP.md": "# Loop: shop\ngate: true\nlanding: pr\n"})
    gitea.protect()
    people = People(gitea)
    add_task(repo, 1, title="Skip [b]blank[/b] lines")
    add_task(repo, 2)
    write_charter(repo, land=None)
    with Ci(people):
        await run_through(repo, overnight=True)
    one, two = (people.titled(words)["number"] for words in ("blank", "Task 2"))
    async with at_the_deck(repo) as owner:
        for words in ("0 of 2 landed · 2 in pull requests", "T-1 Skip [b]blank[/b] lines", f"PR {one} green", "✓ ci"):
            await owner.see(words)
        await owner.press("j", "d")
        await owner.see("candidate")
        await owner.press("escape", "escape")
        people.check(people.pull(two)["head"]["sha"], False)
        people.merge(one)
        await owner.see("T-2 ✗ ci · its check fails")
        await owner.see("T-1 ✓ ci · merged by wanda")
        assert (await owner.deck.morning.page()).figures[:2] == ["1 of 2 landed", "1 in pull requests"]

        await owner.deck.agents.new(name="docs", provider="standin", worktree=True)
        Path(owner.deck.agents.view("docs").spec.cwd, "guide").write_text("1\n")
        await owner.see("docs")
        owner.app.main.select("docs")
        await owner.until(lambda: owner.app.main.agent_name == "docs" and owner.app.keystrokes.quiet)
        await owner.press("#")
        await owner.see("Open a pull request: docs into main")
        await owner.press("enter")
        await owner.see("passed the tests")
        await owner.press("escape")
        people.check(people.pull(3)["head"]["sha"])
        await owner.see("PR 3 green")
