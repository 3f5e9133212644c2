"""OpenAI's Codex CLI.

- Every launch has `--no-daemon`, so that a turn ends with its pane. loopdeck's two hooks are trusted by their hashes
  for that launch, and the owner's keep their own trust.
- Its dialogs shorten a patch, an MCP call and a long command, so the card takes the request from the hook. Two waiting
  requests that look alike can be denied from the inbox, and approved only in the pane.
- It has no allow-list for one launch, so the hook approves listed commands. As with Codex's own rules, such a command
  then runs outside Codex's sandbox.
- No ends the turn, except for an MCP tool, and a reason follows as the next message.
- The screen does not show the autonomy, so a change that the owner makes in `/permissions` is not seen.
"""

from loopdeck.providers.codex import (
    commands,
    costs,
    events,
    keys,
    launch,
    program,
    rollouts,
    sandbox,
    screen,
    transcript,
)
from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.ports import EventsPort, LimitsPort, Provider, ScreenPort, TranscriptPort

PROVIDER = Provider(
    name="codex",
    label="Codex",
    program="codex",
    tested="0.177.4",
    detect=program.detect,
    costly_settings=costs.costly_settings,
    launch=launch.launch,
    screen=ScreenPort(screen.read, keys.answer, keys.paste, keys.holds, keys.uncover),
    login=("login",),
    events=EventsPort(events.parse, events.matches),
    transcript=TranscriptPort(transcript.read, rollouts.list_conversations, resumes=True, forks=True),
    limits=LimitsPort(reset_time=reset_time),
    models=program.models,
    autonomy=commands.set_autonomy,
    commands={
        "interrupt": commands.interrupt,
        "compact": commands.compact,
        "rewind": commands.rewind,
        "mcp": commands.mcp,
    },
    tool_name=lambda tool: f"mcp__loopdeck__{tool}",
    register=lambda install, server: (install.program, "mcp", "add", launch.BRIDGE, "--", *server),
    needs=sandbox.needs,
    has_own_sandbox=True,
)
