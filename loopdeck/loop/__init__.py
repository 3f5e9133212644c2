"""The loop's rules, pure: `(state, event) -> (state, effects)`."""
