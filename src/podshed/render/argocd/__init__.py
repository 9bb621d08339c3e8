"""What Argo CD tells its plugin, and asks of it."""
