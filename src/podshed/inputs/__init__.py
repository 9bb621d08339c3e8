"""What comes from outside the process, each up to a stated size."""
