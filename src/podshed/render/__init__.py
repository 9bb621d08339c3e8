"""Turns a folder into manifests: Helm, KRM functions and Kustomize, in any order."""
