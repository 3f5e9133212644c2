from tests.support import git
from tests.ui.driving import at_the_deck


async def test_a_goal_is_set_edited_confirmed_and_merged_from_the_keyboard(repo, home):
    (home / ".config/loopdeck").mkdir(parents=True)
    (home / ".config/loopdeck/config.toml").write_text('provider = "standin"\n')
    async with at_the_deck(repo) as owner:
        await owner.press("G")
        await owner.see("New goal")
        await owner.press("ctrl+s")
        await owner.see("Say what the goal is")
        goal, checks = owner.app.screen.query("TextArea")
        goal.text, checks.text = "[[write f 1]]", "test -f f"
        await owner.press("ctrl+s")

        await owner.answer("1. $ test -f f", "r")
        await owner.see("enter send")
        draft = owner.app.screen.query_one("TextArea")
        assert draft.text == "$ test -f f"
        draft.text += "\n[b]Tidy"
        await owner.press("enter")
        await owner.answer("2. [b]Tidy", "y")
        await owner.see("✓ $ test -f f")
        await owner.see("· [b]Tidy (manual)")
        await owner.see("1 turn · 1 check")
        await owner.answer("sign off", "y")
        await owner.answer("merge into main", "y")
        await owner.see("goal1 merged 2/2")
    assert git(repo, "show", "main^2:f") == "1"
