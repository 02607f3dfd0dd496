"""Gels that show their shape by their shading, as a GelSight or a DIGIT does."""
