"""Carries out one action, in its pod or with the caller's credentials."""
