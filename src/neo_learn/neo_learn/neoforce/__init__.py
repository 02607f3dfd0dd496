"""NeoForce: a representation of force fields and wrist images over a short clip."""
