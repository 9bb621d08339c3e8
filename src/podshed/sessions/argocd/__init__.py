"""Argo CD's web terminal: the API server sees only Argo CD's account, and argocd-server logs the person."""
