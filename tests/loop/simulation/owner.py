"""An owner who answers some things, ignores others, and meddles."""

from loopdeck.loop import events as ev
from loopdeck.loop import wording
from loopdeck.loop.cards import cards, diffs
from loopdeck.loop.effects import Deny
from loopdeck.loop.phases import PROVED
from loopdeck.loop.routes import MACHINE
from loopdeck.model.loop import Phase
from loopdeck.model.states import State

MEDDLING = (
    *("commit", "commit", "remote commit", "remote commit", "edit", "pause", "overnight", "overnight", "morning"),
    *("hold", "park", "retry", "retry", "reorder", "close lane", "type", "mark done", "close out", "stop", "spend"),
    *("comment", "comment", "comment", "break", "break"),
)


class Owner:
    def __init__(self, world):
        self.world, self.clock, self.repo = world, world.clock, world.repo
        self.attention = self.clock.random.choice((0.0, 0.8, 1.0))
        self.seen = set()
        self.held = set()
        self.retries_left = 100
        """Of a red target. An owner who never stopped asking would keep the loop open for ever, and rightly so."""

    def look_at_inbox(self):
        state = self.world.state
        shown = cards(state)
        self.world.invariants.showing(shown)
        for key in sorted(shown.keys() - self.seen):
            if self.clock.chance(self.attention):
                self.clock.after(self.clock.between(5, 1500), self.answer, key)
        self.seen = set(shown)

    def answer(self, key):
        state, clock = self.world.state, self.clock
        card = cards(state).get(key)
        option = clock.random.randrange(len(card.options)) if card and clock.chance(0.25) else 0
        kind, _, name = key.partition(":")
        if kind == "red":
            self.retries_left -= 1
            if self.retries_left < 0:
                return
        if kind == "provider":
            self.mend(name)
        if kind == "start" and card and self.world.up:
            self.world.start_ups.chosen(card, option)
        if kind == "admit" and card and self.world.up:
            option = clock.random.randrange(len(card.options))
            self.world.strays.answered(name.partition(":")[0], card, option)
        if self.world.command(ev.Answered(clock.now, key, option, "because")) and option == 0:
            if kind in ("review", "merge"):
                base, commit = diffs(state)[key]
                self.world.invariants.approved(kind, self.repo.commits[commit] - self.repo.commits[base])
            elif kind == "push":
                self.world.invariants.may_push.update(card.text.split())

    def mend(self, name):
        if name == MACHINE:
            self.world.setup_fails = False
        elif self.clock.chance(0.2):
            self.world.refused.clear()
        for provider in self.world.providers.values():
            if provider.name in name or name == "east":
                provider.signed_in, provider.fault = True, ""

    def notice_dialog(self, agent):
        if self.clock.chance(self.attention):
            agent.later(self.clock.between(5, 600), self.answer_dialog, agent)

    def answer_dialog(self, agent):
        """A key that beats the loop's dismissal of a question is typed into a lane that has been put to rest."""
        denials = (job.effect for job in self.world.state.jobs.values() if isinstance(job.effect, Deny))
        dismissed = any((each.lane, each.reason) == (agent.name, wording.PASSED_ON) for each in denials)
        agent.leave_dialog("yes", unasked=dismissed)

    def meddle(self):
        world, clock, repo, now = self.world, self.clock, self.repo, self.clock.now
        task = clock.random.choice(list(repo.tasks.values()))
        agent = clock.random.choice(list(world.agents.values())) if world.agents else None
        match clock.random.choice(MEDDLING):
            case "commit":
                self.commit()
            case "break":
                self.commit("break")
                clock.after(clock.between(300, 20000), self.commit, "mend")
            case "remote commit":
                repo.remote = repo.commit(repo.commits[repo.remote] | {repo.change("colleague")})
            case "edit":
                repo.dirty = task.file
                clock.after(clock.between(600, 12000), setattr, repo, "dirty", "")
            case "pause" if world.command(ev.Pause(now)):
                clock.after(clock.between(60, 20000), self.resume)
            case "overnight":
                world.command(ev.Overnight(now, True, now + clock.between(600, 30000) if clock.chance(0.6) else None))
            case "morning":
                world.command(ev.Overnight(now, False))
            case "hold" if world.command(ev.Hold(now, task.id)):
                self.held.add(task.id)
            case "park":
                world.command(ev.ParkTask(now, task.id))
            case "retry" if world.command(ev.Retry(now, task.id)):
                self.held.discard(task.id)
            case "comment":
                # Mostly on what is about to land, since calling that back is the hard part.
                late = [work.id for work in world.state.works.values() if work.phase in (*PROVED, Phase.STAGED)]
                name, text = clock.random.choice([*late, *late, task.id]), f"comment at {now}."
                if world.command(ev.Commented(now, name, text)):
                    world.invariants.commented(name, text)
            case "reorder":
                world.command(ev.Reorder(now, task.id, 0))
            case "close lane" if agent and world.up:
                world.agents.pop(agent.name).epoch += 1
                world.feed(ev.LaneClosed(now, agent.name))
            case "type" if agent and agent.writes and agent.state is State.IDLE:
                agent.begin(winding_down=True)
            case "mark done":
                task.status, task.done_by_owner = "done", True
                world.read_board()
            case "close out":
                world.command(ev.CloseOut(now))
            case "stop":
                world.command(ev.EmergencyStop(now))
            case "spend":
                world.feed(ev.SpendRead(now, clock.between(0, 20)))

    def commit(self, flaw=""):
        repo = self.repo
        repo.main = repo.commit(repo.commits[repo.main] | {repo.change("owner", flaw=flaw)})

    def resume(self):
        if not self.world.command(ev.Resume(self.clock.now)):
            self.clock.after(600, self.resume)
