"""The Franka Hand, as franka_ros2's action server and Franka's own model of it behave."""

_SPEED_M_S = 0.1


class FrankaHand:
    """A goal runs to its end. `squeeze_n` is what it holds the object with."""

    def __init__(self, object_m=0.0, homed_m=0.08):
        self.width_m = self._end_m = homed_m
        self.object_m, self._homed_m = object_m, homed_m
        self.squeeze_n, self._then_n, self._succeeds, self.goals = 0.0, 0.0, True, 0

    def move(self, width_m):
        end_m = max(width_m, self.object_m) if width_m <= self._homed_m else self.width_m
        self._start(end_m, end_m == width_m, 0.0)

    def grasp(self, width_m, force_n, inner_m, outer_m):
        """It heads for zero whatever the width, and lets go if it ends outside the tolerance."""
        fits = width_m - inner_m < self.object_m < width_m + outer_m
        self._start(self.object_m, fits, force_n * fits)

    def gripper_command(self, width_m, force_n):
        if width_m >= self.width_m:
            self.move(width_m)
        else:
            self.grasp(width_m, force_n, 0.005, 0.005)

    def step(self, seconds):
        left_m = self._end_m - self.width_m
        if abs(left_m) > _SPEED_M_S * seconds:
            self.width_m += _SPEED_M_S * seconds * left_m / abs(left_m)
        else:
            self.width_m, self.squeeze_n = self._end_m, self._then_n

    def progress(self):
        if self.width_m != self._end_m:
            return "running"
        return "succeeded" if self._succeeds else "failed"

    def _start(self, end_m, succeeds, then_n):
        self._end_m, self._succeeds, self._then_n, self.squeeze_n = end_m, succeeds, then_n, 0.0
        self.goals += 1
