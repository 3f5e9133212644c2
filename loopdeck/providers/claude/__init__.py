"""Claude Code."""

from loopdeck.providers.claude import (
    answers,
    controls,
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
from loopdeck.providers.ports import Events, Limits, Provider, Screen, Transcript

PROVIDER = Provider(
    name="claude",
    label="Claude Code",
    program="claude",
    detect=program.detect,
    launch=launch.launch,
    screen=Screen(screen.read, answers.answer, prompts.paste, prompts.holds, answers.uncover, dismiss=answers.dismiss),
    login=("auth", "login"),
    folder_variable="CLAUDE_CONFIG_DIR",
    events=Events(events.parse, events.matches),
    transcript=Transcript(transcript.read, folders.past, resumes=True, forks=True),
    limits=Limits(reset_time=reset_time, group=program.family_of),
    models=program.models,
    autonomy=controls.set_autonomy,
    commands=controls.COMMANDS,
    tool_name=program.tool_name,
    register=program.register,
    needs=sandbox.needs,
    has_own_sandbox=True,
)
