"""pi. It has no approvals of its own, so every launch loads the extension in `extension/`.

That never asks about reads, `pwd`, `ls`, `cat`, `grep`, `head`, `tail`, `wc`, `git status|diff|log|show` or the deck's
tools. At `edit` it still asks about `.git`, agents' own folders and paths through a link.
"""

from loopdeck.providers.pi import costs, events, keys, launch, limits, program, sandbox, screen, sessions, transcript
from loopdeck.providers.ports import EventsPort, LimitsPort, Provider, ScreenPort, TranscriptPort

PROVIDER = Provider(
    name="pi",
    label="pi",
    program="pi",
    tested="1.11.0",
    detect=program.detect,
    costly_settings=costs.costly_settings,
    launch=launch.launch,
    screen=ScreenPort(read=screen.read, answer=keys.answer, paste=keys.paste, holds=keys.holds, settle_s=0.1),
    # `pi auth login` needs the name of a provider. Plain pi offers them all under /login.
    login=(),
    events=EventsPort(parse=events.parse, matches=events.matches),
    transcript=TranscriptPort(
        read=transcript.read, list_conversations=sessions.list_conversations, resumes=True, forks=True
    ),
    limits=LimitsPort(reset_time=limits.reset_time, group=program.provider_of),
    models=program.models,
    autonomy=keys.set_autonomy,
    commands=keys.COMMANDS,
    tool_name=lambda tool: f"mcp__loopdeck__{tool}",
    register=program.register,
    needs=sandbox.needs,
)
