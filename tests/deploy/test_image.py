"""The images that deploy/ names, and the Dockerfile's build stage as plain commands.

A release build takes too long for a test, so cargo only resolves what it would build, unless
STIGMA_IMAGE_PROFILE names a profile to build in, such as `dev` or `release`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import tomllib
import unittest
from pathlib import Path

from manual import block, commands

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
PROFILE = os.environ.get("STIGMA_IMAGE_PROFILE")


def run(command: list[str | Path], folder: Path) -> str:
    variables = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    done = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, timeout=3600, check=False
    )
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def copy_context(source: Path, target: Path) -> None:
    patterns = (ROOT / ".dockerignore").read_text().split()

    def ignored(folder: str, names: list[str]) -> set[str]:
        here = (it.removeprefix("**/") for it in patterns if it.startswith("**/") or Path(folder) == source)
        return shutil.ignore_patterns(*here)(folder, names)

    shutil.copytree(source, target, ignore=ignored)


class Image(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def build(self, command: list[str], folder: Path) -> None:
        """Follows the build stage for a `docker build` that is run in a folder."""
        flags = dict(zip(command[2:-1:2], command[3:-1:2], strict=True))
        self.assertTrue((folder / flags["--file"]).samefile(ROOT / "deploy/Dockerfile"))
        contexts = dict([flags["--build-context"].split("=")]) if "--build-context" in flags else {}
        program = flags.get("--build-arg", re.findall(r"ARG (\S+)", DOCKERFILE)[0]).removeprefix("PROGRAM=")
        image = self.root / "image"
        stage = DOCKERFILE.split(" AS build\n")[1].split("\nFROM ")[0].replace("$PROGRAM", program)
        for line in stage.replace(" /source", f" {image}/source").splitlines():
            match shlex.split(line):
                case ["COPY", ".", target]:
                    copy_context(folder / command[-1], Path(target))
                case ["COPY", "--from=stigma", "/", target]:
                    if "stigma" in contexts:
                        copy_context(folder / contexts["stigma"], Path(target))
                case ["WORKDIR", path]:
                    workdir = Path(path)
                case ["RUN", "cargo", "build", "--release", *rest]:
                    *options, _, built, copy = rest
                    self.assertEqual(options[-3:], ["--bin", program, "&&"])
                    self.assertEqual(built, f"target/release/{program}")
                    self.assertIn(f"COPY --from=build {copy.removeprefix(str(image))} ", DOCKERFILE)
                    self.compile(options[:-3], program, workdir)
                case other:
                    self.assertIn(other[:2], [["RUN", "apt-get"], ["ARG", "PROGRAM=stigma"]])
        self.assertTrue((workdir / "Cargo.lock").exists())

    def compile(self, options: list[str], program: str, folder: Path) -> None:
        self.assertIn("etcd-client", run(["cargo", "tree", *options], folder))
        # Otherwise cargo would take the newest version, in spite of --locked.
        self.assertIn('name = "etcd-client"', (folder / "Cargo.lock").read_text())
        packages = json.loads(run(["cargo", "metadata", "--format-version=1", "--no-deps"], folder))[
            "packages"
        ]
        self.assertIn(
            (program, ["bin"]), [(it["name"], it["kind"]) for one in packages for it in one["targets"]]
        )
        with self.subTest("the build itself"):
            if not PROFILE:
                self.skipTest("it takes minutes; set STIGMA_IMAGE_PROFILE to run it")
            run(["cargo", "build", "--profile", PROFILE, *options, "--bin", program], folder)
            built = folder / "target" / PROFILE.replace("dev", "debug") / program
            self.assertIn("of the game", run([built, "--version"], folder))

    def test_the_sample_game_is_built_as_the_manual_says(self) -> None:
        self.build(commands("## In containers")[0], ROOT)

    def test_the_tutorials_game_is_built_as_the_manual_says(self) -> None:
        (self.root / "stigma").symlink_to(ROOT)
        *steps, build = commands("# Making a game", "making-a-game.md") + commands("For [your own]")
        folder = self.root
        for step in steps:
            if step[0] == "cd":
                folder /= step[1]
            else:
                run(step, folder)
        (folder / "src/main.rs").write_text(block("# Making a game", "rust", "making-a-game.md"))
        self.build(build, folder)

    def test_the_same_files_are_left_out_of_a_games_context_as_of_stigmas(self) -> None:
        self.assertEqual(
            *((ROOT / it).read_text() for it in [".dockerignore", "deploy/Dockerfile.dockerignore"])
        )

    def test_every_image_is_pinned_to_a_release(self) -> None:
        texts = [it.read_text() for it in (ROOT / "deploy").rglob("*") if it.is_file()]
        texts.append((ROOT / "docs/operations.md").read_text())
        found = re.findall(r"(?:^FROM|^ *image:|--tag) (\S+)", "\n".join(texts), re.MULTILINE)
        images = [it for it in found if it != "scratch"]
        self.assertGreaterEqual(len(images), 9)
        for image in images:
            # Debian numbers its releases with two parts.
            self.assertRegex(image, r":v?\d+\.\d+\.\d+(-|$)|^debian:\d+\.\d+-")
        version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
        self.assertEqual({it.split(":")[1] for it in images if "stigma:" in it}, {version})
        self.assertNotRegex("\n".join(texts), r"(?i)pull_?policy: (build|always)")
