"""Seeded damage to bytes. NEO_FUZZ=100 makes every fuzz test run a hundred times as long."""

import os
from random import Random


def rounds(count):
    """A generator of its own for each round, so that a failure names its seed."""
    return ((seed, Random(seed)) for seed in range(count * int(os.environ.get("NEO_FUZZ", "1"))))


def cut(data, at, _):
    return data[:at]


def power_cut(data, at, _):
    return data[:at].ljust(len(data), b"\0")


def flipped(data, at, random):
    return _replaced(data, at, bytes([data[at] ^ 1 << random.randrange(8)]))


def zeroed(data, at, random):
    size = random.choice([512, 4096])
    return _replaced(data, at - at % size, bytes(size))


def wild_length(data, at, random):
    size = random.choice([2, 4, 8])
    value = random.choice([2 ** (8 * size) - 1, 2 ** (8 * size - 1) - 1, 2**29, 2**30, 1])
    order = random.choice(["little", "big"])
    return _replaced(data, at, (value % 2 ** (8 * size)).to_bytes(size, order))


def _replaced(data, at, new):
    return (data[:at] + new + data[at + len(new) :])[: len(data)]
