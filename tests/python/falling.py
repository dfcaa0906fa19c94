"""How a body falls round its primary, as docs/protocol.md gives it."""

import math
from dataclasses import dataclass, replace

from wire import Motion, Pair, Vector, saturated

PARTS_PER_M_S = 256_000


def stumpff(z: float) -> tuple[float, float, float]:
    quarterings = 0
    while abs(z) > 0.1 and quarterings < 200:
        z, quarterings = z / 4, quarterings + 1
    c2 = c3 = 1.0
    for even, odd in [(182, 210), (132, 156), (90, 110), (56, 72), (30, 42), (12, 20)]:
        c2, c3 = 1 - z * c2 / even, 1 - z * c3 / odd
    c2, c3 = c2 / 2, c3 / 6
    c0, c1 = 1 - z * c2, 1 - z * c3
    for _ in range(quarterings):
        c0, c1, c2, c3 = 2 * c0 * c0 - 1, c0 * c1, c1 * c1 / 2, (c2 + c0 * c3) / 4
    return c1, c2, c3


def along_conic(mu: float, p: Vector, v: Vector, t: float) -> tuple[Vector, Vector]:
    """The changes of position and of velocity. The names are those of the protocol's page."""
    r0 = math.sqrt(p[0] * p[0] + p[1] * p[1])
    if mu == 0 or r0 == 0:
        return (v[0] * t, v[1] * t), (0, 0)
    beta = 2 * mu / r0 - (v[0] * v[0] + v[1] * v[1])
    if beta > 0:
        period = math.tau * mu / (beta * math.sqrt(beta))
        t -= period * math.floor(t / period + 0.5)
    sign = -1 if t < 0 else 1
    t, v = t * sign, (v[0] * sign, v[1] * sign)
    eta = p[0] * v[0] + p[1] * v[1]
    s, least, most, last = t / r0, 0.0, math.inf, math.inf
    for _ in range(200):
        c1, c2, c3 = stumpff(beta * s * s)
        g1, g2, g3 = s * c1, s * s * c2, s * s * s * c3
        r = r0 + eta * g1 + (mu - beta * r0) * g2
        late = r0 * g1 + eta * g2 + mu * g3 - t
        step = late / r
        if abs(step) <= 1e-13 * s and r < math.inf:
            break
        least, most = (s, most) if late < 0 else (least, s)
        if least < s - step < most and abs(step) <= last / 2:
            new = s - step
        else:
            new = (least + most) / 2 if most < math.inf else 2 * s
        s, last = new, abs(new - s)

    def mixed(of_p: float, of_v: float, factor: float) -> Vector:
        return (p[0] * of_p + v[0] * of_v) * factor, (p[1] * of_p + v[1] * of_v) * factor

    return mixed(-mu * g2 / r0, t - mu * g3, 1), mixed(-mu * g1 / (r * r0), -mu * g2 / r, sign)


def whole(value: float) -> int:
    return 0 if math.isnan(value) else math.floor(max(-(2.0**62), min(value + 0.5, 2.0**62)))


@dataclass(frozen=True)
class Course:
    motion: Motion
    # Both are None for a body that coasts. A primary is an id and a strength.
    fraction: Pair | None = None
    primary: tuple[int, float] | None = None
    # The point of the body that the motion is of.
    centre_m: Vector = (0, 0)

    def at(self, start: int, end: int, rate: int) -> "Course":
        coasted = self.motion.coasted(start, end, rate)
        if self.fraction is None:
            return Course(coasted, centre_m=self.centre_m)
        (x, y), (vx, vy) = self.motion.position_mm, self.motion.velocity_mm_s
        vx, vy = vx * 256 + self.fraction[0], vy * 256 + self.fraction[1]
        shift, gain = along_conic(
            self.primary[1] if self.primary else 0,
            (float(x) / 1000, float(y) / 1000),
            (vx / PARTS_PER_M_S, vy / PARTS_PER_M_S),
            (end - start) / rate,
        )
        (vx, fx), (vy, fy) = (
            divmod(max(-(2**39), min(parts + whole(more * PARTS_PER_M_S), 2**39 - 256)) + 128, 256)
            for parts, more in zip((vx, vy), gain, strict=True)
        )
        position_mm = saturated(x + whole(shift[0] * 1000)), saturated(y + whole(shift[1] * 1000))
        motion = replace(coasted, position_mm=position_mm, velocity_mm_s=(vx, vy))
        return replace(self, motion=motion, fraction=(fx - 128, fy - 128))
