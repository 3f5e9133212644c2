"""Lanes that leave secrets, dumps and litter beside their work, and an owner who deletes their worktrees."""

from dataclasses import replace

from loopdeck.landing.concerns import Concern
from loopdeck.loop import effects as do
from loopdeck.model.loop import Phase
from tests.loop.simulation.clock import Clock

LITTER = Concern(".venv", "litter", needs_owner=False)
STRAYS = (
    Concern("prod.env", "a likely secret"),
    Concern("customers.dump", "very large"),
    Concern("latest", "a link that leaves the repository"),
    Concern("vendor/money", "a nested repository", can_land=False),
    Concern("prices.csv", "ignored, and the task asks for it", ignored=True),
    Concern("scratch.csv", "ignored", needs_owner=False, ignored=True),
    LITTER,
)


class Strays:
    """What each change's worktree held besides, and what the owner has said about it."""

    def __init__(self, world, seed):
        self.world, self.dice = world, Clock(f"strays {seed}")
        self.rate = self.dice.rate(0.7)
        self.allowed, self.left_out = set(), set()

    def left_by(self, before):
        """A lane that writes again removes some of its strays, changes others, and may add one."""
        dice, held = self.dice, {each.path: each for each in before.strays if self.dice.chance(0.7)} if before else {}
        if dice.chance(self.rate):
            new, version = dice.random.choice(STRAYS), str(self.world.repo.serial)
            held[new.path] = replace(new, why=f"{new.why} ({version})", version=version)
        return tuple(held.values())

    def sort(self, candidate, change, word):
        """As admission does when it takes a candidate."""
        strays = change.strays if change else ()
        left_out = tuple(each.path for each in strays if each.path in (LITTER.path, *word.left_out))
        concerns = tuple(each for each in strays if each.path not in left_out and each not in word.allowed)
        return replace(candidate, concerns=concerns, left_out=left_out, allowed=word.allowed)

    def answered(self, task, card, option):
        """The owner's word covers only what the card named."""
        named = [line[2:] for line in card.text.splitlines() if line.startswith("- ")]
        if card.options[option].label.startswith("Let"):
            assert "nested" not in card.text, "the owner is offered what no commit can hold"
            self.allowed.update((task, line) for line in named)
        elif card.options[option].label.startswith("Go on without"):
            self.left_out.update((task, line.split()[0]) for line in named)

    def check(self, change, doing):
        for each in change.strays:
            is_allowed = (change.task, f"{each.path} is {each.why}") in self.allowed
            is_settled = is_allowed or (change.task, each.path) in self.left_out or not each.needs_owner
            assert is_settled, f"{change.task} {doing} before the owner has decided on {each.path}"

    def running(self, effect):
        commit = effect.commit if isinstance(effect, do.RunCheck) else effect.candidate.commit
        for change in self.world.repo.commits[commit]:
            self.check(change, "is run")

    def closed(self, report):
        repo = self.world.repo
        for change in repo.commits[repo.main]:
            for each in change.strays if change.task in repo.tasks else ():
                assert each.path in repr(report), f"the closeout does not name {each.path} of {change.task}"


def delete_a_worktree(world):
    """All that the lane wrote since its last candidate goes with it."""
    lanes = [work for work in world.state.works.values() if work.workspace in world.repo.worktrees]
    if lanes := [work for work in lanes if work.phase is not Phase.LANDED]:
        worktree = world.repo.worktrees[world.clock.random.choice(lanes).workspace]
        worktree.deleted, worktree.change = True, worktree.taken
        world.invariants.deletions[worktree.task] += 1
