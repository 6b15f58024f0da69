"""The links that the testbed emulates."""
import math
import random
from dataclasses import dataclass

NAMED = {"wan": "100:1000:100", "dsl": "40:50:500"}
FIRST_WINDOW_BYTES = 10 * 1448  # TCP's (RFC 6928)


def draw(generator: random.Random, low: float, high: float) -> int:
    """As likely in one order of magnitude as in another."""
    return round(math.exp(generator.uniform(math.log(low), math.log(high))))


@dataclass(frozen=True)
class Link:
    name: str  # as the testbed takes it
    rtt_s: float = 0
    bytes_per_s: float = math.inf

    @staticmethod
    def parse(name: str, generator: random.Random) -> "Link":
        if name == "local":
            return Link(name)
        if name == "seeded":
            rtt_ms = generator.randint(0, 300)
            name = f"{rtt_ms}:{draw(generator, 5, 1000)}:{max(rtt_ms, 50)}"
        rtt, mbit, _ = map(float, NAMED.get(name, name).split(":"))
        return Link(name, rtt / 1e3, mbit * 1e6 / 8)

    def least_s(self, payload_bytes: int, round_trips: float) -> float:
        """The time that one new TCP connection needs, whose window doubles in each round trip."""
        left, window = payload_bytes, FIRST_WINDOW_BYTES
        while self.rtt_s and window < min(left, self.bytes_per_s * self.rtt_s):
            left, window, round_trips = left - window, 2 * window, round_trips + 1
        return round_trips * self.rtt_s + left / self.bytes_per_s

    def __str__(self) -> str:
        if ":" not in self.name:
            return self.name
        return f"{self.rtt_s * 1e3:g} ms, {self.bytes_per_s * 8 / 1e6:g} Mbit/s"
