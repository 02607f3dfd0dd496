"""The default converter: track the pattern, then let the network undo the gel's elasticity."""

from functools import cached_property

from neo_core.images import Gray
from neo_core.sensor import Network, SensorProfile
from neo_force.converter import LOADED_REFERENCE, Converter, Reading, weights_digest
from neo_force.network import SHIPPED_WEIGHTS, ForceNetwork
from neo_force.nominal import gel_of
from neo_force.tracking import Motion, Tracker, open_tracker

# Raise this when a change to the tracker or the features changes the fields.
_REVISION = 1


class ElasticConverter(Converter):
    def __init__(self, profile: SensorProfile | None, reference: Gray) -> None:
        super().__init__(profile, reference)
        network = (profile and profile.converter) or Network(kind="neo", weights=SHIPPED_WEIGHTS)
        self.identifier = f"neo-{_REVISION}-{weights_digest(network)[:12]}"
        self.gel = gel_of(profile, self.shape)
        self._network = ForceNetwork(network.weights)
        self._reference = reference.copy()

    @cached_property
    def track(self) -> Tracker:
        """Made at first use: many a converter is opened only to check a reference."""
        return open_tracker(self.profile, self._reference)

    def __call__(self, frame: Gray) -> Reading:
        if frame.shape[::-1] != self.image_px:
            return Reading.invalid(self.shape, "the frame is not the size of the reference")
        return self.read(self.track(frame))

    def read(self, motion: Motion) -> Reading:
        if motion.problem:
            return Reading.invalid(self.shape, motion.problem)
        force, contact, released = self._network.infer(motion, self.gel)
        if released:
            return Reading.invalid(self.shape, LOADED_REFERENCE)
        if not motion.usable.all():
            force, contact = force * motion.usable[..., None], contact & motion.usable
        return Reading(force, contact, motion.tracked)
