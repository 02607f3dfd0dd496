import numpy as np
from scipy import signal

from neo_data.annotate.peaks import find_peaks


def test_the_peaks_are_scipys():
    random, found = np.random.default_rng(0), 0
    for length in [0, 1, 2, *random.integers(3, 80, 500)]:
        # Whole numbers, for flat tops, equal peaks, and prominences right at the limit.
        values = random.integers(-2, 3, length).cumsum().astype(float)
        prominence, height = random.integers(0, 5), random.choice([-np.inf, 0])
        expected = signal.find_peaks(values, height, prominence=prominence)[0].tolist()
        assert find_peaks(values, prominence, height) == expected
        found += len(expected)
    assert found > 1000
