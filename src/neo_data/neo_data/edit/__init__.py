"""Deleting, restoring, relabelling and merging episodes, each whole or not at all.

Every function takes an open `DatasetWriter`, and names episodes by their source hash, which unlike
their number stays the same through edits.
"""
