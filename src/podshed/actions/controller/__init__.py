"""Gives each ResourceAction a pod, and keeps its status."""
