"""The bytes of Stigma's protocol, and the coasting law, as docs/protocol.md gives them."""

import cmath
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")
Pair = tuple[int, int]
Vector = tuple[float, float]


def wrapped(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def saturated(value: int) -> int:
    return max(-(1 << 63), min(value, (1 << 63) - 1))


def unfolded(value: int) -> int:
    return value >> 1 ^ -(value & 1)


@dataclass(frozen=True)
class Motion:
    position_mm: Pair = (0, 0)
    velocity_mm_s: Pair = (0, 0)
    angle: int = 0
    spin_rad_s: float = 0.0

    def coasted(self, start: int, end: int, rate: int) -> "Motion":
        x, y = (
            saturated(mm + mm_s * end // rate - mm_s * start // rate)
            for mm, mm_s in zip(self.position_mm, self.velocity_mm_s, strict=True)
        )
        turns = self.spin_rad_s * (1 / rate) / math.tau
        if abs(turns) >= 0.5:
            turns -= math.copysign(math.floor(abs(turns) + 0.5), turns)
        angle = self.angle + saturated(int(turns * 2**64)) * (end - start)
        return replace(self, position_mm=(x, y), angle=angle % 2**64)

    def carried_by(self, carrier: "Motion", centre_m: Vector) -> "Motion":
        """From the coordinates of a carrier with this centre of mass, through the universe."""

        def added(to: Pair, more: complex) -> Pair:
            return to[0] + round(more.real), to[1] + round(more.imag)

        axis = cmath.rect(1, carrier.angle / 2**64 * math.tau)
        arm_mm = axis * (complex(*self.position_mm) - complex(*centre_m) * 1000)
        drift_mm_s = axis * complex(*self.velocity_mm_s) + arm_mm * 1j * carrier.spin_rad_s
        return Motion(
            added(carrier.position_mm, arm_mm),
            added(carrier.velocity_mm_s, drift_mm_s),
            (carrier.angle + self.angle) % 2**64,
            carrier.spin_rad_s + self.spin_rad_s,
        )


@dataclass(frozen=True)
class Delta:
    position_mm: Pair
    velocity_mm_s: Pair
    turn: tuple[int, float] | None

    def applied_to(self, to: Motion) -> Motion:
        def added(one: Pair, other: Pair, bits: int) -> Pair:
            return wrapped(one[0] + other[0], bits), wrapped(one[1] + other[1], bits)

        angle, spin_rad_s = self.turn or (0, to.spin_rad_s)
        position_mm = added(to.position_mm, self.position_mm, 64)
        velocity_mm_s = added(to.velocity_mm_s, self.velocity_mm_s, 32)
        return Motion(position_mm, velocity_mm_s, (to.angle + angle) % 2**64, spin_rad_s)


@dataclass(frozen=True)
class Part:
    shape: object
    position_mm: Pair = (0, 0)
    angle: int = 0
    layer: int | None = None
    density_kg_m2: float | None = None


@dataclass(frozen=True)
class Collider:
    layer: int
    ignores: int
    mass_log2: int | None
    is_trigger: bool


@dataclass(frozen=True)
class Joint:
    id: int
    kind: str
    other: int
    anchors_mm: tuple[Pair, Pair]
    length_mm: int


def patched(old: bytes, splices: list[tuple[int, int, bytes]]) -> bytes:
    """Each splice keeps some of the old bytes, skips some, and adds its own."""
    it = Reader(old)
    new = b"".join(it.take(kept + removed)[:kept] + added for kept, removed, added in splices)
    return new + old[it.at :]


class Reader:
    """One message, read from its start to its end."""

    def __init__(self, message: bytes) -> None:
        self.message, self.at = message, 0

    def take(self, count: int) -> bytes:
        self.at += count
        if self.at > len(self.message):
            raise ValueError("a message ends too soon")
        return self.message[self.at - count : self.at]

    def end(self) -> None:
        if self.at != len(self.message):
            raise ValueError("there are bytes after a message's end")

    def u8(self) -> int:
        return self.take(1)[0]

    def unsigned(self) -> int:
        first = self.u8()
        return first if first < 251 else int.from_bytes(self.take(2 << first - 251), "little")

    def signed(self) -> int:
        return unfolded(self.unsigned())

    def pair(self) -> Pair:
        return self.signed(), self.signed()

    def f64(self) -> float:
        return float(struct.unpack("<d", self.take(8))[0])

    def vector(self) -> Vector:
        return self.f64(), self.f64()

    def blob(self) -> bytes:
        return self.take(self.unsigned())

    def text(self) -> str:
        return self.blob().decode()

    def maybe(self, read: Callable[[], T]) -> T | None:
        return read() if self.u8() else None

    def many(self, read: Callable[[], T]) -> list[T]:
        return [read() for _ in range(self.unsigned())]

    def label(self) -> tuple[str, int]:
        return self.text(), self.unsigned()

    def primary(self) -> tuple[int, float] | None:
        return self.maybe(lambda: (self.unsigned(), self.f64()))

    def fraction(self) -> Pair:
        return wrapped(self.u8(), 8), wrapped(self.u8(), 8)

    def tagged(self) -> dict[int, bytes]:
        return dict(self.many(lambda: (self.unsigned(), self.blob())))

    def motion(self) -> Motion:
        return Motion(self.pair(), self.pair(), self.unsigned(), self.f64())

    def primitive(self) -> object:
        forms: list[Callable[[], object]] = [self.signed, self.pair, self.pair, lambda: self.many(self.pair)]
        kind = self.unsigned()
        return ["circle", "box", "capsule", "polygon"][kind], forms[kind]()

    def part(self) -> tuple[int, Part]:
        id, part = self.unsigned(), Part(self.primitive(), self.pair(), self.unsigned())
        match self.unsigned():
            case 0:
                return id, part
            case 1:
                return id, replace(part, density_kg_m2=self.f64())
            case 2:
                return id, replace(part, layer=self.u8(), density_kg_m2=self.maybe(self.f64))
        raise ValueError("a part's material is of an unknown kind")

    def shape(self) -> dict[int, Part]:
        """By id. A body that is not built of parts has one, with the id 0."""
        return dict(self.many(self.part)) if self.unsigned() else {0: Part(self.primitive())}

    def collider(self) -> Collider:
        return Collider(self.u8(), self.unsigned(), self.maybe(lambda: wrapped(self.u8(), 8)), self.u8() == 1)

    def joint(self) -> Joint:
        id, kind = self.unsigned(), ["rod", "weld", "hinge", "slider", "rope", "spring"][self.unsigned()]
        return Joint(id, kind, self.unsigned(), (self.pair(), self.pair()), self.signed())

    def number(self) -> int:
        value = shift = 0
        while (byte := self.u8()) >= 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return unfolded(value | byte << shift)

    def delta(self) -> Delta:
        def vector(scale: int) -> Pair:
            return (self.number() << 2 * scale - 2, self.number() << 2 * scale - 2) if scale else (0, 0)

        flags = self.u8()
        position_mm, velocity_mm_s, turn = vector(flags & 7), vector(flags >> 3 & 7), None
        if flags >> 6 == 3:
            turn = int.from_bytes(self.take(8), "little"), self.f64()
        elif flags >> 6:
            bits, steps = (54, 16) if flags >> 6 == 1 else (51, 256)
            turn = self.number() << bits, self.number() / steps
        return Delta(position_mm, velocity_mm_s, turn)


def unsigned(value: int) -> bytes:
    if value < 251:
        return bytes([value])
    tag = 0 if value < 1 << 16 else 1 if value < 1 << 32 else 2
    return bytes([251 + tag]) + value.to_bytes(2 << tag, "little")


def signed(value: int) -> bytes:
    return unsigned(value << 1 ^ value >> 63)


def blob(value: bytes) -> bytes:
    return unsigned(len(value)) + value


def frame(message: bytes) -> bytes:
    return len(message).to_bytes(4, "little") + message
