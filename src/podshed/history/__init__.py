"""What outlives a pod: its PodRecord, the log of pauses, and notifications of both."""
