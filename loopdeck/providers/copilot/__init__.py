"""GitHub Copilot CLI. It reports no state of its own, so the screen decides, and the transcript has the rest."""

from loopdeck.providers.common.resets import reset_time
from loopdeck.providers.copilot import (
    answers,
    controls,
    events,
    launch,
    program,
    prompts,
    sandbox,
    screen,
    sessions,
    settings,
    transcript,
)
from loopdeck.providers.ports import EventsPort, LimitsPort, Provider, ScreenPort, TranscriptPort

PROVIDER = Provider(
    name="copilot",
    label="GitHub Copilot CLI",
    program="copilot",
    tested="1.0.102",
    detect=program.detect,
    costly_settings=settings.costly,
    launch=launch.launch,
    screen=ScreenPort(
        read=screen.read,
        answer=answers.answer,
        paste=prompts.paste,
        holds=prompts.holds,
        dismiss=answers.dismiss,
        before_paste=controls.insert_mode,
    ),
    login=("login",),
    events=EventsPort(parse=events.parse, matches=events.matches),
    transcript=TranscriptPort(read=transcript.read, list_conversations=sessions.list_conversations, resumes=True),
    limits=LimitsPort(reset_time=reset_time),
    models=program.models,
    autonomy=controls.set_autonomy,
    commands=controls.COMMANDS,
    tool_name=lambda tool: f"loopdeck-{tool}",
    register=program.register,
    needs=sandbox.needs,
)
