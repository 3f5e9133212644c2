"""Tasks that an agent has proposed for an idea. None of them is on the board until the owner accepts the plan."""

from __future__ import annotations

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.task import NewTask


@frozen
class ProposedTask:
    name: str
    """Such as `new-2`. Other tasks of the plan name it in their dependencies, beside ids of the board."""
    task: NewTask


@frozen
class Plan:
    id: str
    idea: str
    tasks: tuple[ProposedTask, ...] = ()
    summary: str = ""
    """The agent's approach, and what it has assumed."""
    working: bool = False
    """The agent has not answered yet."""
    failure: str = ""
    """Why its last attempt gave nothing."""
    provider: str = ""

    def without(self, name: str) -> Plan:
        """Tasks that depended on the one that goes take over its dependencies."""
        inherited = tuple(need for each in self.tasks if each.name == name for need in each.task.dependencies)

        def freed(each: ProposedTask) -> ProposedTask:
            needs = (one for need in each.task.dependencies for one in (inherited if need == name else (need,)))
            return replace(each, task=replace(each.task, dependencies=tuple(dict.fromkeys(needs))))

        return replace(self, tasks=tuple(freed(each) for each in self.tasks if each.name != name))

    def in_order(self) -> list[ProposedTask]:
        """In the plan's order, except that each task comes after those that it depends on."""
        by_name = {each.name: each for each in self.tasks}
        needs = {name: [need for need in each.task.dependencies if need in by_name] for name, each in by_name.items()}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise Refusal(f"These tasks depend on each other in a circle: {', '.join(error.args[1][1:])}.") from None
        placed: dict[str, ProposedTask] = {}
        while len(placed) < len(by_name):
            name = next(name for name in needs if name not in placed and set(needs[name]) <= placed.keys())
            placed[name] = by_name[name]
        return list(placed.values())
