"""The webhook that records a session before it may start."""
