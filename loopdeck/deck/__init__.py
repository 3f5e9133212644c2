"""The one face that the interface and the API use: a state to read, commands to call."""
