"""`kubectl podshed history`."""
