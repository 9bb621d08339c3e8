"""The audit feed: exact ends, refusals, and the sessions that admission missed."""
