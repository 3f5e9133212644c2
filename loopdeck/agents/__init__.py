"""Running agents: their state, typing for the owner, and the inbox."""
