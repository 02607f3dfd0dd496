import pytest

from neo_tacumi.encoder_lines import LineReader
from support.fuzzing import rounds

FORMS = [
    (None, "{}\r\n"),
    (None, " {} \n"),
    ("angle", '{{"raw_angle": 7, "angle": {}, "rad": 1.7}}\n'),
    ("angle", "t=5 angle={}deg\r"),
    ("angle", "angle: {}°\n"),
    ("angle", "\x1b[0;32mI (31) app: angle: {}\x1b[0m\n"),
]
# What a wrong baud rate or a loose wire makes. A digit that turns into another cannot be told.
NOISE = [*range(9), *range(14, 27), *range(0x7F, 0xB0), *range(0xB1, 0x100)]


def in_pieces(reader, data, random):
    values = []
    while data:
        size = random.choice([1, 2, 7, 60, 5000])
        values, data = values + reader.feed(data[:size]), data[size:]
    return values


@pytest.mark.parametrize(("key", "form"), FORMS)
def test_noise_costs_its_own_line_and_gives_no_other_number(key, form):
    for seed, random in rounds(60):
        sent, whole, data = [], [], b"48\n"
        for number in random.sample(range(-99999, 99999), 20):
            sent.append(value := number / random.choice([1, 100]))
            line = form.format(random.choice([f"{value:.2f}", f"{value:.5e}"])).encode()
            if random.random() < 0.5:
                at = random.randrange(len(line.rstrip()))
                noise = bytes(random.choices(NOISE, k=random.choice([1, 1, 3, 6000])))
                line = line[:at] + noise + line[at + random.randrange(2) :]
            else:
                whole.append(value)
            data += line
        read = in_pieces(LineReader(key), data, random)
        assert set(whole) <= set(read) <= set(sent), seed
        assert read == LineReader(key).feed(data), seed


@pytest.mark.parametrize(
    "text", ["0x1F", "0xFF", "1234567890123", "1.5e300", "12.", "1.2.3", "nan"]
)
def test_the_start_of_something_else_is_no_reading(text):
    assert LineReader("angle").feed(f"\nangle: {text}\n".encode()) == []
    assert LineReader(None).feed(f"\n{text}\n".encode()) == []
