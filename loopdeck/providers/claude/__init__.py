"""Claude Code.

- A message that starts with `/`, `!` or `@` gets a leading backslash, since the CLI would obey it even after a space.
  One of over 20,000 characters arrives as folded pasted text, which the model is told to trust less.
- A draft that covers a dialog is stashed, and fetched back after the answer. With another draft stashed already, or
  with text in a dialog's field, the owner answers in the pane. So they do on a page that has keys and no menu.
- A live change to `full` gives auto mode, unless the agent was launched at `full`. Such a launch skips the warning
  about bypass mode, because accepting that would change the owner's settings for good.
- Tokens come from the transcript, which leaves out compaction. Dollars come from the CLI, and include it.
"""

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
