"""Images: references, logins and the registry client."""
