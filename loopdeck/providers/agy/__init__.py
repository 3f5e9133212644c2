"""Google's Antigravity CLI. This provider is based on public reports, and has not been run against the program.

It gets the deck's tools only through `loopdeck register`, and an allow-list only in versions that have `--settings`.
Its limits are not polled before 1.1.11, where asking for them would be a model call.
"""

from loopdeck.providers.agy import (
    conversations,
    costs,
    events,
    keys,
    launch,
    limits,
    program,
    sandbox,
    screen,
    transcript,
)
from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.ports import EventsPort, LimitsPort, Provider, ScreenPort, TranscriptPort

PROVIDER = Provider(
    name="agy",
    label="Antigravity CLI",
    program="agy",
    detect=program.detect,
    costly_settings=costs.costly_settings,
    launch=launch.launch,
    screen=ScreenPort(read=screen.read, answer=keys.answer, paste=keys.paste, holds=keys.holds, uncover=keys.uncover),
    # agy has no login command: it opens its sign-in at start when needed.
    login=(),
    events=EventsPort(parse=events.parse, matches=events.matches),
    transcript=TranscriptPort(read=transcript.read, list_conversations=conversations.list_conversations, resumes=True),
    limits=LimitsPort(poll=limits.poll, reset_time=reset_time, group=limits.group),
    models=program.models,
    autonomy=keys.set_autonomy,
    full_is_fixed=True,
    commands=keys.COMMANDS,
    tool_name=lambda tool: f"loopdeck/{tool}",
    has_tools=launch.is_registered,
    register=program.register,
    needs=sandbox.needs,
)
