"""CLIs that ask something before their first turn, and what must hold about the answers."""

from collections import Counter

from loopdeck.loop.cards import cards
from loopdeck.model.reading import Option, Role
from loopdeck.model.start_up import StartUpDialog
from loopdeck.model.states import State

OPTIONS = (Option("Yes", Role.YES), Option("Quit"), Option("No", Role.NO))
KINDS = ("remembered", "every launch", "lanes only", "unnamed")
"""A CLI remembers a yes only outside a sandbox, and so only in a trial."""


class StartUps:
    def __init__(self, world):
        self.world, clock = world, world.clock
        names = sorted({route.provider for route in world.routes})
        self.menus = {name: clock.random.sample(KINDS, clock.random.randint(1, 2)) for name in names}
        self.menus = {name: kinds for name, kinds in self.menus.items() if clock.chance(0.12)}
        self.given = Counter()

    def holds_up(self, agent, provider):
        """Show the agent's next dialog, if it has one left."""
        kinds = self.menus.get(provider, ())
        left = [kind for kind in kinds if kind not in agent.passed and not (agent.is_trial and kind == "lanes only")]
        if left:
            dialog = StartUpDialog(left[0], "<worktree>", OPTIONS, once=(0,) if left[0] == "unnamed" else ())
            agent.show(State.TRUST, message=dialog.title, start_up=dialog)
        return bool(left)

    def chosen(self, card, option):
        self.given[card.note.split()[0], card.title, option] += 1

    def press(self, agent, effect):
        """False if the agent shows no such dialog."""
        if agent.state is not State.TRUST or agent.details["start_up"].wording != effect.wording:
            return False
        kind = agent.details["message"]
        assert self.given[agent.cli, kind, effect.option] > 0, "an answer is given that is not the owner's"
        assert OPTIONS[effect.option].role is not Role.NO, "a no is typed, which the CLI would remember"
        if (kind, effect.option) == ("unnamed", 0):
            self.given[agent.cli, kind, 0] -= 1
        agent.show(State.STARTING)
        if effect.option:
            agent.later(1, lambda: agent.show(State.EXITED, message="exit status 1"))
            return True
        agent.passed.add(kind)
        if agent.is_trial and kind in ("remembered", "unnamed") and kind in self.menus[agent.cli]:
            self.menus[agent.cli].remove(kind)
        agent.later(1, agent.begin)
        return True

    def check(self, before, state):
        if not self.menus:
            return
        asking = Counter(card.note.split()[0] for card in cards(state).values() if card.kind == "trust")
        assert max(asking.values(), default=0) <= 1, "a provider has two trust cards"
        for decision in state.decisions[len(before.decisions) :]:
            work = before.works.get(decision.task)
            if decision.kind.startswith("park") and work and not (work.comments or state.controls.stop_at):
                assert not any(kind in decision.text for kind in KINDS), "a task parks for a start-up dialog"
