"""What the owner starts and waits for."""
