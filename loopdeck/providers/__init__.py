"""What differs between the agent CLIs, behind the ports of `ports.py`."""
