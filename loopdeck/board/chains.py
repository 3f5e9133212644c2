"""How much work waits behind each task. Starting the longest chain first keeps lanes from idling at a loop's end."""

from __future__ import annotations

from collections.abc import Sequence

from loopdeck.model.task import Task


def chain_lengths(tasks: Sequence[Task]) -> dict[str, int]:
    """For each task, how many others can only be done after it, one after another."""
    lengths = {task.id: 0 for task in tasks}
    needs = {
        task.id: [name for name in dict.fromkeys(task.blockers) if name in lengths] for task in tasks if task.blockers
    }
    waiting = dict.fromkeys(lengths, 0)
    for names in needs.values():
        for name in names:
            waiting[name] += 1
    # The list grows as it is read. Tasks that need each other in a circle never join it.
    for task in (known := [task for task in needs if not waiting[task]]):
        for name in needs.get(task, ()):
            lengths[name] = max(lengths[name], lengths[task] + 1)
            waiting[name] -= 1
            if not waiting[name]:
                known.append(name)
    return lengths
