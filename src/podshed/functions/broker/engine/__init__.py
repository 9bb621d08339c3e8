"""Runs functions in containers of podman or Docker, for a command that has no cluster."""
