"""A small Stigma client on aioquic, which shares no code with the Rust one.

`python client.py http://127.0.0.1:8080` joins, thrusts for two seconds and says what it sees.
"""

import asyncio
import json
import math
import os
import ssl
import struct
import sys
import urllib.request
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from aioquic.asyncio.client import connect
from aioquic.asyncio.protocol import QuicConnectionProtocol
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import ConnectionTerminated, DatagramFrameReceived, QuicEvent, StreamDataReceived
from cryptography.hazmat.primitives.hashes import SHA256

from falling import Course
from wire import Collider, Delta, Joint, Motion, Part, Reader, blob, frame, patched, signed, unsigned

STREAM = 0
REPORT_GAP_S = 0.03
PATIENCE_S = 60
MESSAGE_BYTES_MAX = 8 << 20
HOPS_MAX = 8
HOP_GAP_S = 0.05


@dataclass
class Body:
    id: int
    name: str | None
    parts: dict[int, Part]
    collider: Collider
    # The body that it is aboard, in whose coordinates its courses then are.
    carrier: int | None
    joints: list[Joint]
    components: dict[int, bytes]
    # By tick, oldest first.
    courses: dict[int, Course]

    def at(self, tick: int, rate: int) -> Course:
        newest = max(self.courses)
        return self.courses[newest].at(newest, tick, rate)

    def corrected(self, code: int, delta: Delta, tick: int, rate: int) -> Course:
        """Its motion after a correction, and its baseline's primary and centre of mass."""
        if not code:
            return Course(delta.applied_to(Motion()))
        kept, then = (max(self.courses), tick - code + 1) if code <= 16 else (tick - code + 16, tick)
        baseline = self.courses[kept].at(kept, then, rate)
        return replace(baseline, motion=delta.applied_to(baseline.motion).coasted(then, tick, rate))

    def refit(self, it: Reader) -> None:
        for id in it.many(it.unsigned):
            self.parts.pop(id, None)
        self.parts.update(it.many(it.part))
        self.collider = it.collider()
        if it.u8():
            self.joints = it.many(it.joint)


@dataclass
class Audited:
    slot: int
    body: int
    motion: Motion | None
    quiet: dict[int, bytes] | None


class Copy:
    """The client's copy of the world."""

    def __init__(self, welcome: Reader) -> None:
        self.rate, self.tick, self.player = welcome.unsigned(), welcome.unsigned(), welcome.unsigned()
        self.is_resumed, self.game = bool(welcome.u8()), welcome.label()
        self.labels = welcome.many(welcome.label)
        self.node, self.stay = welcome.u8(), welcome.unsigned()
        self.input, self.message = welcome.unsigned(), welcome.unsigned()
        self.gravity_cutoff_m_s2 = welcome.f64()
        # The pieces so far of a large component.
        self.unfinished = b""
        self.bodies: dict[int, Body] = {}
        # The components of the node, and of the player.
        self.state: list[dict[int, bytes]] = [{}, {}]
        self.notices: list[bytes] = []
        self.ship: int | None = None
        self.sights = self.update = self.missed = 0
        # How many bodies the last audit found exact, and how many wrong.
        self.verdict: tuple[int, int] | None = None
        # How far off it found each body that falls.
        self.errors_m: list[float] = []

    def holder(self, it: Reader) -> dict[int, bytes]:
        subject = it.unsigned()
        return self.bodies[it.unsigned()].components if subject == 2 else self.state[subject]

    def take_sight(self, it: Reader) -> None:
        tick = it.unsigned()
        for slot in it.many(it.unsigned):
            del self.bodies[slot]
        origin = it.delta().applied_to(Motion())
        for _ in range(it.unsigned()):
            slot, id, name, parts = it.unsigned(), it.unsigned(), it.maybe(it.text), it.shape()
            centre_m, _gravity_m3_s2 = it.maybe(it.vector) or (0, 0), it.maybe(it.f64)
            collider, carrier, joints = it.collider(), it.maybe(it.unsigned), it.many(it.joint)
            motion = it.delta().applied_to(origin)
            primary, fraction = it.maybe(lambda: (it.primary(), it.fraction())) or (None, None)
            courses = {tick: Course(motion, fraction, primary, centre_m)}
            self.bodies[slot] = Body(id, name, parts, collider, carrier, joints, it.tagged(), courses)
        for _ in range(it.unsigned()):
            self.bodies[it.unsigned()].refit(it)
        for _ in range(it.unsigned()):
            components, tag, value = self.holder(it), it.unsigned(), it.maybe(it.blob)
            if value is None:
                del components[tag]
            else:
                components[tag] = value
        for _ in range(it.unsigned()):
            components, tag = self.holder(it), it.unsigned()
            splices = it.many(lambda: (it.unsigned(), it.unsigned(), it.blob()))
            components[tag] = patched(components[tag], splices)
        for _ in range(it.unsigned()):
            components, tag, total_bytes = self.holder(it), it.unsigned(), it.unsigned()
            self.unfinished = self.unfinished[: it.unsigned()] + it.blob()
            if len(self.unfinished) == total_bytes:
                components[tag] = self.unfinished
        if it.u8():
            self.ship = it.maybe(it.unsigned)
            if self.ship is not None:
                # This client does not predict, so it has no use for the handling, the masses or the parent.
                it.maybe(lambda: it.take(24)), it.take(16), it.maybe(it.unsigned)
        it.maybe(lambda: it.many(lambda: (it.pair(), it.pair(), it.signed(), it.unsigned())))
        # This client does not resume, so it keeps no message and meets no notice twice.
        it.maybe(it.unsigned)
        it.maybe(lambda: (it.unsigned(), it.unsigned(), it.unsigned()))
        self.notices = (self.notices + it.many(it.blob))[-1000:]
        self.tick, self.sights = max(self.tick, tick), self.sights + 1

    def take_update(self, it: Reader) -> None:
        number, tick, input, _slowdown = it.unsigned(), it.unsigned(), it.unsigned(), it.signed()
        coasts = it.many(lambda: (it.unsigned(), it.unsigned(), it.delta(), (None,), None))
        falls = it.many(
            lambda: (
                it.unsigned(),
                it.unsigned(),
                it.delta(),
                it.maybe(lambda: (it.primary(),)),
                it.fraction(),
            )
        )
        centres_m = dict(it.many(lambda: (it.unsigned(), it.vector())))
        if number <= self.update:
            return
        for slot, code, delta, new_primary, fraction in [*coasts, *falls]:
            body = self.bodies.get(slot)
            if body and max(body.courses) < tick:
                course = body.corrected(code, delta, tick, self.rate)
                primary = new_primary[0] if new_primary else course.primary
                course = Course(course.motion, fraction, primary, centres_m.get(slot, course.centre_m))
                body.courses = dict([*body.courses.items(), (tick, course)][-16:])
        step = min(number - self.update, 33)
        self.missed = (self.missed << step | (1 << step - 1) - 1) & 0xFFFF_FFFF
        self.update, self.input, self.tick = number, max(self.input, input), max(self.tick, tick)

    def take_audit(self, it: Reader) -> None:
        tick = it.unsigned()
        lines = it.many(
            lambda: Audited(it.unsigned(), it.unsigned(), it.maybe(it.motion), it.maybe(it.tagged))
        )
        ours = {(slot, body.id) for slot, body in self.bodies.items()}
        exact, wrong = 0, len(ours ^ {(line.slot, line.body) for line in lines})
        for line in lines:
            body = self.bodies.get(line.slot)
            if body and line.quiet is not None and max(body.courses) <= tick:
                course = body.at(tick, self.rate)
                ours_now = self.motion(body, tick) if body.carrier is None else course.motion
                is_falling = course.fraction is not None
                if is_falling and ours_now and line.motion:
                    self.errors_m.append(math.dist(ours_now.position_mm, line.motion.position_mm) / 1000)
                is_exact = (is_falling or ours_now == line.motion) and body.components == line.quiet
                exact, wrong = exact + is_exact, wrong + (not is_exact)
        self.verdict = exact, wrong

    def motion(self, body: Body, tick: int) -> Motion | None:
        """Through the universe. This client shows no body whose primary or carrier is out of view."""
        course = body.at(tick, self.rate)
        if body.carrier is not None:
            carrier = self.body(body.carrier)
            if not (carrier and (under := self.motion(carrier, tick))):
                return None
            return course.motion.carried_by(under, carrier.at(tick, self.rate).centre_m)
        if not course.primary:
            return course.motion
        primary = self.body(course.primary[0])
        if not (base := primary and self.motion(primary, tick)):
            return None
        turned = replace(base, angle=course.motion.angle, spin_rad_s=course.motion.spin_rad_s)
        return Delta(course.motion.position_mm, course.motion.velocity_mm_s, None).applied_to(turned)

    def body(self, id: int | None) -> Body | None:
        return next((body for body in self.bodies.values() if body.id == id), None)


class Redirected(Exception):
    """A node has pointed to another, in place of a welcome."""


def read_discovery(it: Reader) -> dict[str, str]:
    _version, quic, certificate, _for_browsers = it.unsigned(), it.text(), it.text(), it.text()
    if it.u8():
        _for_websockets = it.text()
    return {"quic": quic, "certificate_sha256": certificate}


class Client(QuicConnectionProtocol):
    copy: Copy | None = None
    ending: ConnectionTerminated | None = None
    # The node of a cluster to which the player has gone. After joining, it is for the caller to join again.
    elsewhere: dict[str, str] | None = None
    unread = b""
    inputs_made = messages_made = 0
    unconfirmed: tuple[bytes, ...] = ()

    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, ConnectionTerminated):
            self.ending = event
        elif isinstance(event, DatagramFrameReceived) and self.copy:
            self.copy.take_update(it := Reader(event.data))
            it.end()
        elif isinstance(event, StreamDataReceived):
            self.unread += event.data
            while len(self.unread) >= 4:
                end = 4 + int.from_bytes(self.unread[:4], "little")
                if end > 4 + MESSAGE_BYTES_MAX:
                    raise ValueError("a message is too long")
                if len(self.unread) < end:
                    break
                self.take_message(Reader(self.unread[4:end]))
                self.unread = self.unread[end:]

    def take_message(self, it: Reader) -> None:
        match it.unsigned(), self.copy:
            case 0, None:
                self.copy = Copy(it)
                self.inputs_made, self.messages_made = self.copy.input, self.copy.message
            case 1, Copy() as copy:
                copy.take_sight(it)
            case 2, Copy() as copy:
                copy.take_audit(it)
            case 4, _:
                self.elsewhere = read_discovery(it)
            case 5, Copy():
                # This client does not resume, so it has no use for other nodes.
                for _ in range(it.unsigned()):
                    read_discovery(it)
            case _:
                raise ValueError("a message is out of place")
        it.end()

    def send(self, message: bytes) -> None:
        self._quic.send_stream_data(STREAM, frame(message))
        self.transmit()

    def send_game_message(self, message: bytes) -> None:
        self.messages_made += 1
        self.send(b"\0" + unsigned(self.messages_made) + blob(message))

    def look_at(self, body: int, range_mm: int) -> None:
        self.send(b"\1\1\1" + unsigned(body) + signed(range_mm))

    def ask_for_audit(self) -> None:
        self.send(b"\2")

    def steer(self, forward: int = 0, left: int = 0, turn: int = 0, own: bytes = b"") -> None:
        """Each axis is from -127 to 127. The input is for a tick that is past, so it applies at once."""
        tick = self.copy.tick if self.copy else 0
        input = unsigned(tick) + unsigned(0) + struct.pack("bbb", forward, left, turn) + blob(own)
        self.inputs_made, self.unconfirmed = self.inputs_made + 1, (*self.unconfirmed, input)[-16:]

    async def report(self) -> None:
        while not self.ending:
            if copy := self.copy:
                count = min(self.inputs_made - copy.input, len(self.unconfirmed))
                self.unconfirmed = self.unconfirmed[len(self.unconfirmed) - count :]
                head = [copy.sights, copy.update, copy.missed, self.inputs_made, count]
                self._quic.send_datagram_frame(b"".join([*map(unsigned, head), *self.unconfirmed]))
                self.transmit()
            await asyncio.sleep(REPORT_GAP_S)

    async def until(self, holds: Callable[[Copy], object]) -> Copy:
        async with asyncio.timeout(PATIENCE_S):
            while not (self.copy and holds(self.copy)):
                if self.elsewhere and not self.copy:
                    raise Redirected(self.elsewhere)
                if self.ending:
                    raise ConnectionError(self.ending.error_code, self.ending.reason_phrase)
                await asyncio.sleep(0.01)
        return self.copy


@asynccontextmanager
async def join(url: str, name: str, key: bytes | None = None, token: str = "") -> AsyncIterator[Client]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/api/connect", timeout=PATIENCE_S) as answer:
        discovery = json.load(answer)
    maybe_token = b"\1" + blob(token.encode()) if token else b"\0"
    hello = unsigned(2) + blob(name.encode()) + (key or os.urandom(16)) + b"\0" + maybe_token + b"\0\0\0"
    for hops in range(HOPS_MAX + 1):
        try:
            async with greet(discovery, hello) as client:
                yield client
            return
        except Redirected as redirected:
            (discovery,) = redirected.args
            await asyncio.sleep(HOP_GAP_S * max(hops - 1, 0))
    raise ConnectionError("the redirects have not led to the player")


@asynccontextmanager
async def greet(discovery: dict[str, str], hello: bytes) -> AsyncIterator[Client]:
    host, port = discovery["quic"].rsplit(":", 1)
    # The hash stands in for a chain of trust, and is checked before anything is sent.
    configuration = QuicConfiguration(
        alpn_protocols=["stigma/1"], max_datagram_frame_size=1500, verify_mode=ssl.CERT_NONE
    )
    async with connect(
        host.strip("[]"), int(port), configuration=configuration, create_protocol=Client
    ) as it:
        assert isinstance(it, Client)
        certificate = it._quic.tls._peer_certificate
        if not certificate or certificate.fingerprint(SHA256()).hex() != discovery["certificate_sha256"]:
            raise ConnectionError("the server's certificate is not the one that it announced")
        it.send(hello)
        reports = asyncio.create_task(it.report())
        try:
            await it.until(lambda copy: copy.sights)
            yield it
        finally:
            reports.cancel()


async def main(url: str) -> None:
    async with join(url, "Python") as client:
        client.steer(forward=127)
        await asyncio.sleep(2)
        copy = await client.until(lambda copy: copy.input)
        print(f"{len(copy.bodies)} bodies in view at tick {copy.tick}")
        if ship := copy.body(copy.ship):
            print(f"the ship: {copy.motion(ship, copy.tick)}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
