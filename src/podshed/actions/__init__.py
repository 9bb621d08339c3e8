"""ResourceAction: change and await any resource under a service account of its own namespace."""
