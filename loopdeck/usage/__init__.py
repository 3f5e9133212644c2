"""What the agents use: the limits of each provider, the meter and the ledger."""
