"""Running a policy: what it reads, how it is reached, and when its actions are sent."""
