import psutil
import pytest

from loopdeck.agents.tools import handoffs
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy, State
from tests.agents.tools.calling import call, prompted, said, start, tool
from tests.harness import deck_at
from tests.support import eventually
from tests.ui.driving import at_the_deck


async def test_a_reviewer_starts_fresh_with_the_diff_and_its_one_reply_comes_back(repo, monkeypatch):
    async with deck_at(repo) as deck:
        await start(deck, "ada", "[[write price.py TAX = 19]][[say I added the tax.]]", worktree=True)
        review = tool("report_result", summary="The rate is wrong.") + "[[say Sent.]]"
        fields = {"goal": "Add tax", "files": ["README.md"], "notes": review}
        await call(deck, "ada", "hand_off", provider="standin", expected="review", **fields)
        brief, own = await prompted(deck, "standin-review", "A hand-off from the agent ada"), deck.agents.view("ada")
        for part in ("> Add tax", own.spec.cwd, f"Branch: {own.spec.branch}", "Files: README.md, price.py"):
            assert part in brief
        assert "> I added the tax." in brief and "> +TAX = 19" in brief and "Reply to the agent ada" in brief
        assert deck.agents.view("standin-review").autonomy is Autonomy.PLAN

        assert "> The rate is wrong." in await prompted(deck, "ada", "from the agent standin-review")
        for name in ("standin-review", "ada"):
            await deck.agents.wait(name, (State.IDLE,), 60)
        assert len(said(deck, "ada", "user")) == 2
        with pytest.raises(Refusal, match="You may only read"):
            await call(deck, "standin-review", "hand_off", provider="standin", expected="implement")
        monkeypatch.setattr(handoffs, "MAX_DEPTH", 1)
        with pytest.raises(Refusal, match="handed on 1 times"):
            await call(deck, "standin-review", "hand_off", provider="standin", expected="review")
        await deck.agents.close("ada")
        await eventually(lambda: not deck.agents.views())


async def test_two_agents_never_write_in_one_worktree(repo, tmp_path):
    async with deck_at(repo) as deck:
        script = f"[[until {tmp_path}/go]][[write last.txt last]]"
        await start(deck, "ada", script, worktree=True, until=State.WORKING, autonomy=Autonomy.EDIT)
        pid = deck.agents.view("ada").pid
        with pytest.raises(Refusal, match="in the middle of a turn"):
            await deck.tools.hand_off("ada", provider="standin", expected="implement")
        await call(deck, "ada", "hand_off", provider="standin", expected="implement", goal="[[say Finished.]]")
        assert [view.spec.name for view in deck.agents.views()] == ["ada"]

        (tmp_path / "go").touch()
        assert "> +last" in await prompted(deck, "standin-implement", "the only agent that writes")
        assert not psutil.pid_exists(pid)
        assert "> Finished." in await prompted(deck, "ada", "The reply to a hand-off")
        levels = {view.spec.name: view.autonomy for view in deck.agents.views()}
        assert levels == {"ada": Autonomy.PLAN, "standin-implement": Autonomy.EDIT}
        with pytest.raises(Refusal, match="standin-implement writes in"):
            await deck.agents.set_autonomy("ada", Autonomy.EDIT)


async def test_no_work_is_lost_when_the_deck_ends_before_a_hand_off_has_started(repo, tmp_path):
    async with deck_at(repo) as deck:
        await start(deck, "ada", f"[[until {tmp_path}/never]]", worktree=True, until=State.WORKING)
        await call(deck, "ada", "hand_off", provider="standin", expected="implement", goal="Add tax", reply_to="owner")
    async with deck_at(repo) as deck:
        await eventually(lambda: any("replies to the hand-off of ada" in item.card.title for item in deck.inbox()))
        with pytest.raises(Refusal, match="standin-implement writes in"):
            await deck.agents.resume("ada")


async def test_one_key_hands_off(repo):
    async with at_the_deck(repo, (80, 24)) as owner:
        owner.deck.tools.providers = lambda: ["standin"]
        await owner.start("ada", "Add tax")
        await owner.until(lambda: owner.app.main.agent)
        await owner.press("f")
        await owner.see("Hand off the work of ada")
        await owner.press("ctrl+s")
        assert "> Add tax" in await prompted(owner.deck, "standin-review", "The owner hands you the work")


async def test_a_reader_that_has_replied_makes_room_and_one_at_work_does_not(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(handoffs, "MAX_RECEIVERS", 1)
    async with deck_at(repo) as deck:
        deck.tools.admit("ide")
        asked = {"provider": "standin", "expected": "answer", "goal": f"[[until {tmp_path}/go]][[say Nineteen.]]"}
        await call(deck, "guest:ide", "hand_off", **asked)
        with pytest.raises(Refusal, match="at work on hand-offs already"):
            await call(deck, "guest:ide", "hand_off", **asked)
        (tmp_path / "go").touch()
        await deck.agents.wait("standin-answer", (State.IDLE,), 60)
        assert "> Nineteen." in await call(deck, "guest:ide", "hand_off", **asked)
        await eventually(lambda: [view.spec.name for view in deck.agents.views()] == ["standin-answer-2"])
