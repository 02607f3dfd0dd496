"""Curation's verdict on each take, worked out while it is recorded."""
