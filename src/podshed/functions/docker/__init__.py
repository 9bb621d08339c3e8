"""The stand-in for docker. It starts anew for every call, so it imports only the standard library."""
