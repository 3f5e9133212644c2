import time

from loopdeck.model.usage import UsageWindow
from tests.ui.driving import at_the_deck


async def test_the_top_bar_the_panel_and_the_usage_screen_show_limits_and_usage(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[use 1200 80 0.25]]")
        await owner.see("standin unknown")
        assert "left" not in owner.text().split("\n")[0]

        now = time.time()
        owner.deck._services.fleet.meter.limits.merge(
            [
                UsageWindow("standin", "default", "five_hour", 62, now + 3600, now),
                UsageWindow("standin", "default", "weekly", 14, now + 90000, now - 7300),
                UsageWindow("codex", "[b]x", "five_hour", 2, now - 1, now - 60),
            ]
        )
        await owner.until(lambda: "standin week ▆▁▁▁ 14% left ! 2h ago" in owner.text().split("\n")[0])
        await owner.see("codex [b]x 5h unknown")
        await owner.see("standin 5h    ▆▆▁▁ 62%   " + time.strftime("%H:%M", time.localtime(now + 3600)))

        await owner.press("u")
        for fact in ("Spend          $0.25", "Turns          1", "Busiest limit  standin", "not used  limits unknown"):
            await owner.see(fact)
        await owner.see("unknown: it has reset since it was read")
        await owner.press("j", "enter")
        await owner.until(lambda: "Busiest limit" not in owner.text())
        for fact in ("62% left  resets ", "read 2h ago", "Tokens by day", "█████", "1  1.2k   80       0  $0.25"):
            await owner.see(fact)
        await owner.press("escape", "escape")
        await owner.see("Agents")
