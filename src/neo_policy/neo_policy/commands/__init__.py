"""Verbs of the `neo` command."""
