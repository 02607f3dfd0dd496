"""`neo force` with pictures: from a recording, or live from a sensor on USB."""
