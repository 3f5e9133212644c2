"""The charter's vocabulary."""

REQUIRED = ("harness", "root", "aim", "priorities", "exclude", "lanes", "gate", "gate-route", "standing", "overnight")
OPTIONAL = ("host", "guarded-paths", "authority", "live", "budget")
OURS = (
    "land",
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
)
KEYS = (*REQUIRED, *OPTIONAL, *OURS)

# The protocol's own names. The last runs the first CLI on another model.
HARNESSES = ("claude", "codex", "pi", "claude-openai")
OUR_ROOT = "loopdeck / none"
OUR_OVERNIGHT = "work the queue, take recommendations on routine work, park the rest"
MORE_DECISIONS = "Listed in: "
"""Opens a decision that stands for a file of them, pinned by its digest."""
MAX_BYTES = 8192
MAX_WAVE_ROWS = 20
MAX_LANES = 64
