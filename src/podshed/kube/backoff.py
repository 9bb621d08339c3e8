"""How long to wait before the next try."""

import random


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each failure. The jitter keeps replicas from coming back in step."""
    return min(first * 2.0 ** min(failures, 20), longest) * random.uniform(0.5, 1)
