"""Charts: their dependencies, downloads, logins and cache."""
