"""Writes prices.bin: synthetic closes as bare little-endian float32, the same bytes on any machine.

Usage: python3 make_prices.py [FILE]
"""

import random
import struct
import sys
from pathlib import Path

BARS = 5000


def closes(count: int) -> list[float]:
    """A random walk in cents whose drift wanders, so that it has trends to follow."""
    uniform = random.Random(1).random
    price, drift = 100.0, 0.0
    values = []
    for _ in range(count):
        drift = 0.99 * drift + 0.0006 * (uniform() - 0.5)
        price *= 1.0002 + drift + 0.02 * (uniform() + uniform() + uniform() - 1.5)
        values.append(round(price, 2))
    return values


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("prices.bin")
    path.write_bytes(struct.pack(f"<{BARS}f", *closes(BARS)))
