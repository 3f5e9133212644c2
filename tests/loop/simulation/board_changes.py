"""An owner who edits, reopens and replaces tasks, and who stashes, reverts and switches branch."""

from loopdeck.landing.batches import cannot_be_withdrawn
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.phases import is_being_marked

CHANGES = ("edit", "edit", "edit", "depend", "depend", "stash", "revert", "reopen", "reuse id", "switch branch")


def change_the_board(world):
    clock, repo, state = world.clock, world.repo, world.state
    if not world.up or state.controls.closing or clock.now < world.readable_at:
        return
    loop = MutableLoop(state, state.now)
    tasks = [task for task in repo.tasks.values() if not task.done_by_owner]
    done = [task for task in tasks if task.status == "done" and not task.gone and not is_being_marked(loop, task.id)]
    unfinished = [task for task in tasks if task.status != "done" and not task.stashed]
    change = clock.random.choice(CHANGES)
    among = dict.fromkeys(("edit", "depend", "switch branch"), unfinished) | {"reuse id": [*done, *unfinished]}
    if not among.get(change, done):
        return
    task = clock.random.choice(among.get(change, done))
    match change:
        case "edit":
            task.version += 1
        case "depend" if earlier := list(repo.tasks)[: list(repo.tasks).index(task.id)]:
            need = clock.random.choice(earlier)
            task.needs, task.version = (*task.needs, need), task.version + 1
            if not cannot_be_withdrawn(loop, task.id):
                world.invariants.added_needs.setdefault((task.id, task.round), []).append(need)
        case "stash":
            for each in done:
                each.status, each.stashed = "todo", True
        case "switch branch":
            task.away = True
            clock.after(clock.between(10, 5000), _switch_back, world, task)
        case "revert":
            task.gone, task.round = True, task.round + 1
            world.owner.commit()
        case "reopen":
            task.status, task.round = "todo", task.round + 1
        case "reuse id":
            task.status, task.round = "todo", task.round + 1
            task.origin, task.version = task.origin + 1, task.version + 1
    world.read_board()


def _switch_back(world, task):
    if not world.state.controls.closing:
        task.away = False
        world.read_board()
