"""OpenCode. By itself it asks about almost nothing, so every launch loads the plugins in `plugins/`.

- The plugins change its settings in memory only. If they fail to load, commands and edits still ask, unless a rule
  under `agent` in the owner's settings allows them.
- The autonomy is the agent that the input box shows: `Build-Ask`, `Build-Edit` or `Plan`, with `auto` for `full`. It
  replaces a rule about every command, edit, fetch or tool. Denials hold, and so do rules for single commands and paths.
- Yes is pressed only when `Allow once` has the colour of the dialog's bar. In a theme where it has not, Yes is refused.
- Its dialogs cut a request off with no mark, so the card takes it from the plugin. No ends the turn.
- With no sign-in it would use a free hosted model, so it counts as needing one until a service or a `model` is set.
- In a sandbox its conversations go to a database of the agent's own, since the owner's also holds accounts. A sign-in
  to OpenCode's console is kept there, and so does not reach a sandbox.
- By itself it writes `.git/opencode`, and a `.gitignore` and an npm package in its settings folders.

Unverified without an account: sign-ins, real services' hosts and wording of limits, and the tools of GPT models.
"""

from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.opencode import (
    answers,
    database,
    events,
    keys,
    launch,
    program,
    sandbox,
    screen,
    settings,
    transcript,
)
from loopdeck.providers.ports import EventsPort, LimitsPort, Provider, ScreenPort, TranscriptPort

PROVIDER = Provider(
    name="opencode",
    label="OpenCode",
    program="opencode",
    detect=program.detect,
    launch=launch.launch,
    screen=ScreenPort(screen.read, answers.answer, keys.paste, keys.holds, dismiss=answers.dismiss, submit=keys.SUBMIT),
    tested="1.19.5",
    costly_settings=settings.costly,
    login=("auth", "login"),
    events=EventsPort(events.parse, events.matches),
    transcript=TranscriptPort(transcript.read, database.list_conversations, resumes=True, forks=True),
    limits=LimitsPort(reset_time=reset_time, group=program.provider_of),
    models=program.models,
    autonomy=keys.set_autonomy,
    commands=keys.COMMANDS,
    tool_name=lambda tool: f"loopdeck_{tool}",
    register=lambda install, server: (install.program, "mcp", "add", "loopdeck", "--", *server),
    needs=sandbox.needs,
)
