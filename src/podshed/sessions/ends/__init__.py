"""Learning that a session has ended, with no audit feed."""
