"""Everything that the owner can do from the main screen, in the order of the help."""

from loopdeck.ui.actions import agents, beside, board, goal, inbox, loop, morning, review, tools, view

GROUPS = {
    "Cards": inbox.ACTIONS,
    "Agents": (*agents.ACTIONS, *tools.ACTIONS),
    "Worktrees": beside.ACTIONS,
    "Review": review.ACTIONS,
    "Loop": (*board.ACTIONS, *loop.ACTIONS, *morning.ACTIONS),
    "Goals": goal.ACTIONS,
    "Deck": view.ACTIONS,
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}
