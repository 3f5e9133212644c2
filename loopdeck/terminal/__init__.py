"""PTYs, the emulator, keys and the keeper."""
