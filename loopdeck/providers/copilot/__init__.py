"""GitHub Copilot CLI. It reports no state of its own, so the screen decides, and the transcript has the rest.

- A message that starts with `!`, `/` or `&` gets a leading backslash. Copilot would run `!` as a shell command unasked,
  and send `&` to GitHub for a pull request.
- It saves `don't ask again` for the repository, for good, so that option is only chosen by name.
- A card for a path or a URL names that, and not the command. A card for a plan has its summary.
- An interrupt is refused while the owner has a draft, which Copilot would clear instead.
- A resumed conversation would come back with Allow All, so below `full`, `/permissions manual` is run first.
  `COPILOT_ALLOW_ALL` is removed, since it approves everything while the footer says `Manual Approval`.
- It retries a 429 in silence for about a minute, which counts as work.

Unverified without an account: sign-ins, the lanes' token and its hosts, real limits, and an organisation's policies.
"""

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
