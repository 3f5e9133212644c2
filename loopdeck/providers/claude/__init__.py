"""Claude Code."""

from loopdeck.providers.claude import (
    answers,
    controls,
    costs,
    events,
    folders,
    launch,
    program,
    prompts,
    sandbox,
    screen,
    transcript,
)
from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.ports import EventsPort, LimitsPort, Provider, ScreenPort, TranscriptPort

PROVIDER = Provider(
    name="claude",
    label="Claude Code",
    program="claude",
    tested="2.1.358",
    detect=program.detect,
    costly_settings=costs.costly_settings,
    launch=launch.launch,
    screen=ScreenPort(
        screen.read, answers.answer, prompts.paste, prompts.holds, answers.uncover, dismiss=answers.dismiss
    ),
    login=("auth", "login"),
    events=EventsPort(events.parse, events.matches),
    transcript=TranscriptPort(transcript.read, folders.list_conversations, resumes=True, forks=True),
    limits=LimitsPort(reset_time=reset_time, group=program.family_of),
    models=program.models,
    autonomy=controls.set_autonomy,
    commands=controls.COMMANDS,
    tool_name=program.tool_name,
    register=program.register,
    needs=sandbox.needs,
    has_own_sandbox=True,
)
