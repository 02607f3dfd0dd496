"""`neo force`: fields for a whole dataset. Videos and image folders go on to `neo_force`."""

from argparse import ArgumentParser, Namespace

from neo_core.command import Outcome, cores_for
from neo_core.errors import NeoError
from neo_core.sensor import SensorProfile
from neo_data.layout import Layout
from neo_force.commands import force

_NOTES_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    force.add_arguments(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="cores to use on a dataset")
    parser.epilog = "With a dataset as FRAMES, the fields of all its tactile videos go into it."


def run(args: Namespace) -> Outcome:
    if not Layout(args.frames).info.exists():
        return force.run(args)
    # Imported late, so that a single video does not wait for Arrow.
    from neo_data.exchange.forces import add_force
    from neo_data.reading.catalog import Catalog

    if args.out or args.reference or args.taxels:
        raise NeoError(f"{args.frames}: a dataset takes no --out, --reference or --taxels")
    profile = SensorProfile.load(args.sensor) if args.sensor else None
    cores = cores_for(args.jobs)
    notes = add_force(catalog := Catalog(args.frames), profile, cores)
    units = catalog.layout.force_units()
    made = ", ".join(f"{finger} ({unit})" for finger, unit in units.items())
    lines = [f"{args.frames}: force fields for {len(catalog)} episodes: {made}"]
    lines += notes[:_NOTES_SHOWN]
    lines += [f"and {len(notes) - _NOTES_SHOWN} more, in --json"] * (len(notes) > _NOTES_SHOWN)
    data = {"dataset": args.frames, "episodes": len(catalog), "force": units, "problems": notes}
    return Outcome("\n".join(lines), data)
