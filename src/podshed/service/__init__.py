"""What each long-running process needs."""
