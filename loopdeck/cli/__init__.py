"""The commands. Most are thin clients of the control socket; `serve` puts the parts together."""
