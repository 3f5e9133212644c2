"""Every command: its place in `--help`, the module in this package that has it, and its line."""

# A command's function has its name, with `_` for `-`.
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "The deck": {
        "demo": ("demo", "Run a loop on a sample project, with no account."),
        "doctor": ("doctor", "Show which providers are ready, and what the rest need."),
        "start": ("lifecycle", "Start the deck in the background."),
        "stop": ("lifecycle", "End the deck and its agents."),
        "restart": ("lifecycle", "Start the app afresh; the agents keep running."),
        "status": ("status", "Show the agents, the inbox and the loop."),
        "events": ("events", "Print the deck's changes as JSON lines."),
        "answer": ("agents", "Answer an inbox item."),
        "news": ("review", "Say what has happened since you left."),
        "usage": ("usage", "Show the limits, and what has been used."),
    },
    "Agents": {
        "new": ("agents", "Start an agent in a worktree of its own."),
        "shell": ("agents", "Open a plain terminal pane."),
        "send": ("agents", "Queue a message for an agent."),
        "wait": ("agents", "Wait for an agent's state."),
        "capture": ("agents", "Print a pane's screen."),
        "interrupt": ("conversation", "Stop an agent's running turn."),
        "autonomy": ("conversation", "Change what an agent may do without asking."),
        "hand-off": ("tools", "Pass an agent's work to a fresh one."),
        "rename": ("agents", "Give an agent another name."),
        "close": ("agents", "End an agent; its worktree stays."),
        "revive": ("agents", "Start an agent that has exited again."),
    },
    "Worktrees": {
        "edit": ("beside", "Open your editor in an agent's worktree."),
        "dev": ("beside", "Run the dev server in an agent's worktree."),
    },
    "Conversations": {
        "chat": ("conversation", "Print an agent's conversation."),
        "conversations": ("conversation", "List this folder's past conversations."),
        "fork": ("conversation", "Start an agent on a copy of another's conversation."),
        "compact": ("conversation", "Have an agent summarise its conversation."),
        "notes": ("tools", "Read the notes that agents have kept."),
    },
    "Review": {
        "diff": ("review", "Show the work of an agent or a task."),
        "comment": ("review", "Comment on a line of a diff."),
        "comments": ("review", "List or send the comments held for an agent."),
        "merge": ("merge", "Gate a single agent's work, and merge it."),
    },
    "Starting work": {
        "goal": ("goal", "Have an agent work until your criteria are met."),
        "goals": ("goal", "List the goals, or steer one."),
        "board": ("board", "List the Backlog.md board."),
        "task": ("task", "Show, find, add, change or move a task."),
        "plan": ("plan", "Have an agent turn an idea into tasks."),
        "prepare": ("prepare", "Write the charter of the next loop."),
        "rehearse": ("rehearse", "Try what the night needs, with no model turn."),
        "run": ("loop", "Run or recover a loop."),
        "launch": ("launch", "Host a model as the root of a loop."),
    },
    "Steering a loop": {
        "pause": ("controls", "Start nothing new."),
        "resume": ("controls", "End a pause."),
        "overnight": ("controls", "Ask nothing, until a time or until told."),
        "amend": ("queue", "Amend the running charter."),
        "reorder": ("queue", "Move a task in the queue."),
        "hold": ("queue", "Keep a task from starting."),
        "park": ("queue", "End a task's lane, and keep its work."),
        "retry": ("queue", "Release a held task, or start a parked one again."),
        "close-out": ("controls", "Finish the tasks in flight, and end the loop."),
        "emergency-stop": ("controls", "Halt the loop and every goal now."),
    },
    "What a loop did": {
        "log": ("loop", "Print a loop's journal."),
        "timeline": ("review", "Show what each lane did when."),
        "story": ("review", "Tell a task's story, from brief to commit."),
        "gate-output": ("review", "Print the output of the gates that are running."),
        "report": ("morning", "Show the closeout, or settle its rulings and questions."),
        "verify": ("morning", "Run the evidence-later checks that are due."),
    },
    "Set-up and diagnosis": {
        "register": ("tools", "Add the deck's tools to a provider's own set-up."),
        "mcp": ("bridge", "Serve the deck's tools on stdio."),
        "lint": ("lint", "Check a charter, a queue or LOOP.md."),
        "explain": ("explain", "Show how a screen is read, and by which rule."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
EVERYDAY = ("new", "status", "answer", "send", "diff", "merge", "close", "goal", "prepare", "run", "report", "stop")
"""`--help` lists these first, and the rest under their groups."""
