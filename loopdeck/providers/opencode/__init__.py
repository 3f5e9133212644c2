"""OpenCode. By itself it asks about almost nothing, so every launch loads the plugins in `plugins/`."""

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
