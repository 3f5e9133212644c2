"""The charter's vocabulary."""

REQUIRED = ("harness", "root", "aim", "priorities", "exclude", "lanes", "gate", "gate-route", "standing", "overnight")
OPTIONAL = ("host", "guarded-paths", "authority", "live", "budget")
OURS = (
    "land",
    "auto-merge",
    "target",
    "provider",
    "routes",
    "autonomy",
    "network",
    "lane-gate",
    "setup",
    "junit",
    "already-red",
    "sandbox",
    "tracker",
)
KEYS = (*REQUIRED, *OPTIONAL, *OURS)

# The `harness` values that the protocol defines. `claude-openai` is Claude Code running another vendor's model.
HARNESSES = ("claude", "codex", "pi", "claude-openai")
OUR_ROOT = "loopdeck / none"
OUR_OVERNIGHT = "work the queue, take recommendations on routine work, park the rest"
MORE_DECISIONS = "Listed in: "
"""Starts a decision line that points to a file of more decisions, with that file's digest."""
MAX_BYTES = 8192
MAX_WAVE_ROWS = 20
MAX_LANES = 64
