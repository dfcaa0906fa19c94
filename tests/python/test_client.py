"""The Python client on a real server, whose program the variable STIGMA names."""

import base64
import hmac
import json
import math
import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from client import Copy, join
from falling import Course
from wire import Collider, Motion, Part, Reader, patched

GOLDEN = json.loads((Path(__file__).parents[2] / "protocol/tests/golden.json").read_text())
SECRET = b"a secret that only the backend and the server have"
SCENARIO = """
[[body]]
shape.circle = 2
position = ["1e15 m", 60]
components.role = "ice"
[[body]]
name = "tumbler"
shape.parts = [{ shape.box = [4, 1] }, { shape.capsule = [2, 1], position = [3, 0], density = 9 }]
position = ["1000000000000500 m", 0]
velocity = [31, "-7 mm/s"]
spin = -400.1
[[body]]
shape.polygon = [[0, 0], [5, 0], [0, 5]]
position = ["1e15 m", -200]
force = [0, -3]
torque = 2
[[body]]
shape.circle = 1
[player]
shape.circle = 2
position = ["1e15 m", 0]
angle = "90 deg"
"""
ORBITS = """
[[body]]
name = "earth"
shape.circle = "6371 km"
mass = 5.972e24
gravity = true
[[body]]
shape.circle = 9
position = ["6772 km", 0]
velocity = [0, 7700]
[player]
shape.circle = 2
position = ["6771 km", 0]
velocity = [0, 7672]
"""


def token(account, secret=SECRET):
    """As a backend would make one, with no library."""

    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = [{"alg": "HS256", "typ": "JWT"}, {"sub": account, "aud": "ember", "exp": time.time() + 600}]
    signed = b".".join(part(json.dumps(it).encode()) for it in claims)
    return (signed + b"." + part(hmac.digest(secret, signed, "sha256"))).decode()


class Served(unittest.IsolatedAsyncioTestCase):
    # Beside the one that STIGMA names.
    program = "stigma"
    scenario = SCENARIO

    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "scenario.toml").write_text(self.scenario)
        (folder / "key").write_bytes(SECRET)
        flags = "--listen 127.0.0.1:0 --http 127.0.0.1:0 --scenario scenario.toml --token-key key"
        command = [Path(os.environ["STIGMA"]).parent / self.program, "serve", *flags.split()]
        environment = {**os.environ, "RUST_LOG": "warn"}
        server = self.enterContext(
            subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE)
        )
        self.addCleanup(server.kill)
        self.url = next(
            it[0] for line in server.stdout if (it := re.search(r"http://[\d.:]+", line.decode()))
        )


class Falling(Served):
    scenario = ORBITS

    async def test_it_follows_orbits_through_a_burn(self):
        async with join(self.url, "Pythia") as client:
            copy = await client.until(lambda copy: len(copy.bodies) == 3)
            for forward, wait_s in [(127, 1), (0, 5)]:
                client.steer(forward=forward)
                await client.until(lambda copy, end=copy.tick + wait_s * copy.rate: copy.tick > end)
            client.ask_for_audit()
            await client.until(lambda copy: copy.verdict)
            self.assertEqual((copy.verdict, len(copy.errors_m)), ((3, 0), 2))
            self.assertLess(max(copy.errors_m), 0.01)

    def test_bodies_fall_to_their_golden_motions(self):
        def course(case, key, at):
            x, y, vx, vy, angle, spin = case[key].split()
            motion = Motion((int(x), int(y)), (int(vx), int(vy)), int(angle), float(spin))
            return Course(
                motion, tuple(case["fractions"][at]), case["gravity"] and (1, float(case["gravity"]))
            )

        self.assertTrue(GOLDEN["falling"])
        for it in GOLDEN["falling"]:
            self.assertEqual(
                course(it, "start", 0).at(it["from"], it["to"], it["rate"]), course(it, "end", 1)
            )


class Golden(unittest.TestCase):
    def test_the_golden_sight_refits_and_patches(self):
        welcome, sight = (Reader(bytes.fromhex(GOLDEN["messages"][it])[1:]) for it in ["welcome", "sight"])
        copy = Copy(welcome)
        copy.state[1][0] = bytes([1, 2, 3, 4])
        copy.take_sight(sight)
        sight.end()
        body = copy.body(copy.ship)
        self.assertEqual(body.parts, {0: Part(("circle", 500)), 5: Part(("circle", 1), (1, 0), layer=3)})
        self.assertEqual((body.collider, body.carrier, body.joints), (Collider(0, 0, None, True), 8, []))
        self.assertEqual(copy.state[1][0], bytes([1, 2, 9, 4]))
        self.assertIsNone(copy.motion(body, 7), "its carrier is not in view")

    def test_a_patch_past_the_end_is_refused(self):
        with self.assertRaises(ValueError):
            patched(b"abc", [(2, 2, b"")])


class Crews(Served):
    program = "examples/crews"
    scenario = "\n"

    async def test_it_walks_to_the_bridge_shoots_a_hulk_apart_and_agrees_with_the_server(self):
        async with join(self.url, "Pythia") as client:
            copy = await client.until(lambda copy: len(copy.bodies) == 5)
            captain = copy.body(copy.ship)
            freighter = copy.body(captain.carrier)
            (hulk,) = (it for it in copy.bodies.values() if it.carrier is None and it is not freighter)
            parts_before, centre_before_m = len(hulk.parts), hulk.at(copy.tick, copy.rate).centre_m

            def origin_of(body):
                return Motion().carried_by(
                    copy.motion(body, copy.tick), body.at(copy.tick, copy.rate).centre_m
                )

            origin_before = origin_of(hulk)
            client.steer(forward=127)
            await client.until(lambda copy: captain.at(copy.tick, copy.rate).motion.position_mm[0] > 21_000)
            client.steer(own=b"\1")
            client.send_game_message(b"\0")
            await client.until(lambda copy: hulk.at(copy.tick, copy.rate).centre_m != centre_before_m)
            self.assertLess(math.dist(origin_of(hulk).position_mm, origin_before.position_mm), 300)
            await client.until(lambda copy: sum(len(it.parts) > 1 for it in copy.bodies.values()) == 3)
            self.assertLess(len(hulk.parts), parts_before - 10)

            client.steer()
            await client.until(lambda copy: len(copy.bodies) == 6)
            await client.until(lambda copy, end=copy.tick + 4 * copy.rate: copy.tick > end)
            client.ask_for_audit()
            await client.until(lambda copy: copy.verdict)
            self.assertEqual(copy.verdict, (6, 0))
            place_mm = captain.at(copy.tick, copy.rate).motion.position_mm
            expected_mm = [sum(it) for it in zip(origin_of(freighter).position_mm, place_mm, strict=True)]
            self.assertLess(math.dist(copy.motion(captain, copy.tick).position_mm, expected_mm), 2)


class Flying(Served):
    async def test_it_joins_shoots_flies_and_agrees_with_the_server(self):
        async with join(self.url, "Pythia") as client:
            copy = await client.until(lambda copy: len(copy.bodies) == 4)
            ship = copy.body(copy.ship)
            self.assertEqual((copy.game, ship.name), (("ember", 1), "Pythia"))
            self.assertEqual(ship.parts, {0: Part(("circle", 2000))})

            client.steer(own=b"\1")
            await client.until(lambda copy: not copy.body(1) and copy.notices)
            score = copy.labels.index(("score", 1))
            await client.until(lambda copy: Reader(copy.state[1][score]).unsigned() == 10)
            client.send_game_message(b"\0")
            await client.until(lambda copy: b"60 m of a station" in copy.notices[-1])

            client.steer(forward=127)
            await client.until(lambda copy: copy.motion(ship, 0).velocity_mm_s[1] > 10_000)
            client.steer(turn=-127)
            await client.until(lambda copy: copy.motion(ship, 0).spin_rad_s == -3)
            self.assertEqual(copy.motion(ship, 0).velocity_mm_s[0], 0)

            start = copy.tick
            await client.until(lambda copy: copy.tick > start + 4 * copy.rate)
            client.ask_for_audit()
            await client.until(lambda copy: copy.verdict)
            self.assertEqual(copy.verdict, (2, 0), "the ship and the tumbler are exact")
            pushed = copy.body(3)
            newest = max(pushed.courses)
            speed_mm_s = -pushed.courses[newest].motion.velocity_mm_s[1]
            self.assertAlmostEqual(speed_mm_s, 3000 * newest / copy.rate, delta=300)

            client.look_at(4, 10_000)
            await client.until(lambda copy: {body.id for body in copy.bodies.values()} == {4, copy.ship})

    async def test_a_token_resumes_its_ship_and_a_forged_one_is_refused(self):
        async with join(self.url, "", token=token("7")) as old, join(self.url, "", token=token("7")) as new:
            self.assertEqual((new.copy.is_resumed, new.copy.ship), (True, old.copy.ship))
            with self.assertRaises(ConnectionError) as closed:
                await old.until(lambda _: False)
            self.assertEqual(closed.exception.errno, 9)
        with self.assertRaisesRegex(ConnectionError, "not signed"):
            async with join(self.url, "", token=token("7", b"x" * 32)):
                pass
