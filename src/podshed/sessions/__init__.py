"""Who is in a pod: recording sessions as they open, and learning when they end."""
