"""Runs the settings in deploy/ as real processes.

Only what a container would have of its own is changed: its paths go into a folder, its ports to free ones,
and every host to loopback.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import yaml

from manual import commands

DEPLOY = Path(__file__).parents[2] / "deploy"
STIGMA = Path(os.environ["STIGMA"])
IMAGE = dict(re.findall(r"(STIGMA_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def reserved_ports() -> Iterator[int]:
    """Ports that stay this process's own, as server/tests/serve/ports.rs explains."""
    block_ports = 64
    with ExitStack() as locks:
        for first in range(10_000, 10_000 + 300 * block_ports, block_ports):
            with suppress(OSError):
                locks.enter_context(socket.create_server(("127.0.0.1", first)))
                yield from filter(is_free, range(first + 1, first + block_ports))


def is_free(port: int) -> bool:
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp, suppress(OSError):
        tcp.bind(("127.0.0.1", port))
        udp.bind(("127.0.0.1", port))
        return True
    return False


PORTS = reserved_ports()


def wait_for(what, check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


class Container:
    def __init__(self, case, name, is_isolated: bool = False):
        """One that is isolated has under /etc and /run only what is mounted there. The others share the host's."""
        self.case, self.name = case, name
        self.root = case.root / f"{name}-root" if is_isolated else case.root
        self.ports = {"2379": case.etcd_port}

    def port(self, inner):
        if str(inner) not in self.ports:
            self.ports[str(inner)] = next(PORTS)
        return self.ports[str(inner)]

    def own(self, text):
        text = re.sub(r"(?<![\w/])(/etc|/run)/stigma", rf"{self.root}\1/stigma", text)
        text = text.replace("/var/lib/stigma", f"{self.case.root}/{self.name}")
        return re.sub(r"[\w.-]+:(\d{4})\b", lambda it: f"127.0.0.1:{self.port(it[1])}", text)

    def write(self, path, text):
        path = Path(self.own(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.own(text))

    def mount(self, folder: Path, path: str) -> None:
        shutil.copytree(folder, self.own(path))

    def private_keys(self) -> set[str]:
        files = (it for it in self.root.rglob("*") if it.is_file())
        return {it.name for it in files if "PRIVATE KEY" in it.read_text()}

    def start(self, command, variables=None):
        variables = {name: self.own(value) for name, value in (variables or {}).items()}
        variables["PATH"] = f"{STIGMA.parent}:{os.environ['PATH']}"
        self.log = self.case.root / f"{self.name}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                map(self.own, command),
                env=variables,
                cwd=self.case.root,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        self.case.addCleanup(self.process.wait)
        self.case.addCleanup(self.process.kill)
        return self

    def run(self, command):
        path = {"PATH": f"{STIGMA.parent}:{os.environ['PATH']}"}
        done = subprocess.run(
            map(self.own, command),
            env=path,
            cwd=self.case.root,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def get(self, port, path):
        assert self.process.poll() is None, self.log.read_text()
        try:
            with HTTP.open(f"http://127.0.0.1:{self.port(port)}{path}", timeout=10) as answer:
                return answer.read().decode()
        except (urllib.error.URLError, ConnectionError):
            return None


class Settings(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.etcd_port = next(PORTS)
        self.host = Container(self, "host")

    def start_etcd(self, command):
        peer = "http://etcd:2380"
        flags = ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]
        Container(self, "etcd").start(
            [*command, "--data-dir=etcd", *flags, f"--initial-cluster=default={peer}"]
        )

    def wait_until_whole(self, nodes):
        def sees_all(node):
            regions = json.loads(node.get(9100, "/api/regions") or '{"nodes": []}')["nodes"]
            whole = [it for it in regions if it["is_up"] and it["x_mm"]]
            return len(whole) == len(regions) == len(nodes) and node.get(9100, "/readyz")

        wait_for("the cluster to be whole", lambda: all(map(sees_all, nodes)))

    def check_logs(self, nodes, secrets):
        for node in nodes:
            lines = node.log.read_text().splitlines()
            self.assertNotIn("ERROR", [json.loads(line)["level"] for line in lines])
            for secret in secrets:
                self.assertNotIn(Path(self.host.own(secret)).read_text().strip(), "".join(lines))

    def test_compose_makes_its_keys_and_three_nodes_that_bots_can_join(self):
        folder = DEPLOY / "compose"
        services = yaml.safe_load((folder / "compose.yml").read_text())["services"]
        self.start_etcd(services["etcd"]["command"])
        keys = Path(self.host.own(services["keys"]["volumes"][0].removeprefix("keys:")))
        keys.mkdir(parents=True)
        for _ in range(2):
            self.host.run(
                [*services["keys"]["entrypoint"], services["keys"]["command"][0].replace("$$", "$")]
            )
        nodes = []
        for target in yaml.safe_load((folder / "prometheus.yml").read_text())["scrape_configs"][0][
            "static_configs"
        ][0]["targets"]:
            name, port = target.split(":")
            self.assertTrue(IMAGE["STIGMA_PRIVATE_HTTP"].endswith(f":{port}"))
            node = Container(self, name, is_isolated=True)
            node.write("/etc/stigma/node.toml", (folder / "node.toml").read_text())
            [mount] = (it for it in services[name]["volumes"] if "keys" in str(it))
            node.mount(keys / mount["volume"]["subpath"], mount["target"])
            self.assertEqual(node.private_keys(), {f"node-{name}.pem"})
            for outer, inner in (re.findall(r":(\d+)", it) for it in services[name]["ports"]):
                node.ports[outer] = node.port(inner)
            nodes.append(node.start(["stigma", "serve"], IMAGE | services[name]["environment"]))
        self.wait_until_whole(nodes)

        for node in nodes:
            self.assertIn("stigma_etcd_reachable 1", node.get(9100, "/metrics"))
            self.assertIsNone(node.get(8080, "/metrics"))
        for transport in ["quic", "websocket"]:
            bots = f"stigma-client-sim http://n3:8083 --clients 3 --duration 2s --transport {transport}"
            nodes[2].run(bots.split())
        self.check_logs(nodes, ["/run/stigma/operator.token"])

    def make_secrets(self) -> dict[str, dict[str, Path]]:
        """Follows the manual's steps for Kubernetes, and gives the files of each secret that they make."""
        secrets = {}
        for command in commands("### Kubernetes"):
            if command[0] != "kubectl":
                self.host.run(command)
            elif command[1:4] == ["create", "secret", "generic"]:
                paths = [self.root / it for it in command[5:] if it != "--from-file"]
                files = (file for it in paths for file in (it.iterdir() if it.is_dir() else [it]))
                secrets[command[4]] = {it.name: it for it in files}
        return secrets

    def mount_secrets(self, node: Container, spec: dict, secrets: dict[str, dict[str, Path]]) -> None:
        """Does what the kubelet would."""
        volumes = {it["name"]: it["secret"] for it in spec["volumes"] if "secret" in it}
        for mount in (it for it in spec["containers"][0]["volumeMounts"] if it["name"] in volumes):
            volume, folder = volumes[mount["name"]], Path(tempfile.mkdtemp(dir=self.root))
            files = secrets[volume["secretName"]]
            for item in volume.get("items", [{"key": it, "path": it} for it in files]):
                (folder / item["path"]).parent.mkdir(exist_ok=True)
                shutil.copy(files[item["key"]], folder / item["path"])
            subpath = mount.get("subPathExpr", "").replace("$(STIGMA_NODE)", node.name)
            node.mount(folder / subpath, mount["mountPath"])

    def test_kubernetes_pods_have_only_their_own_keys_pass_their_probes_and_drain_before_they_stop(self):
        everything = list(yaml.safe_load_all((DEPLOY / "kubernetes.yml").read_text()))
        settings, nodes = (
            next(it for it in everything if it["kind"] == kind) for kind in ["ConfigMap", "StatefulSet"]
        )
        spec = nodes["spec"]["template"]["spec"]
        [pod] = spec["containers"]
        names = [f"stigma-{at}" for at in range(nodes["spec"]["replicas"])]
        secrets, tls = self.make_secrets(), self.root
        self.assertFalse({"authority.key", "token.key"} & {name for it in secrets.values() for name in it})
        make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        self.host.run(f"{make} -subj /CN=authority -keyout {tls}/ca.key -out {tls}/ca.crt".split())
        self.host.run(
            f"{make} -subj /CN=etcd -keyout {tls}/tls.key -out {tls}/tls.crt -CA {tls}/ca.crt -CAkey {tls}/ca.key "
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false".split()
        )
        self.start_etcd(
            "etcd --listen-client-urls=https://etcd:2379 --advertise-client-urls=https://etcd:2379 --client-cert-auth "
            f"--trusted-ca-file={tls}/ca.crt --cert-file={tls}/tls.crt --key-file={tls}/tls.key".split()
        )

        def create(name: str) -> Container:
            node = Container(self, name, is_isolated=True)
            node.write("/etc/stigma/node.toml", settings["data"]["node.toml"])
            self.mount_secrets(node, spec, secrets)
            self.assertEqual(node.private_keys(), {f"node-{name}.pem", "tls.key"})
            return node

        def start(node: Container) -> Container:
            name = node.name
            variables = {
                it["name"]: it.get("value", name).replace("$(STIGMA_NODE)", name) for it in pod["env"]
            }
            services = [it for it in everything if name in it.get("spec", {}).get("selector", {}).values()]
            host, port = variables["STIGMA_PUBLIC_ADDRESS"].split(":")
            self.assertEqual(list(services[0]["metadata"]["annotations"].values()), [host])
            self.assertEqual(services[0]["spec"]["ports"][0]["port"], int(port))
            self.assertEqual(services[1]["spec"]["ports"][0]["targetPort"], "http")
            return node.start(["stigma", "serve"], IMAGE | variables)

        nodes = [start(create(name)) for name in names]
        self.wait_until_whole(nodes)
        ports = {it["name"]: it["containerPort"] for it in pod["ports"]}
        for probe in (pod[name]["httpGet"] for name in ["startupProbe", "livenessProbe", "readinessProbe"]):
            wait_for("a probe", lambda probe=probe: nodes[0].get(ports[probe["port"]], probe["path"]))

        # The backend's key lets a player in, and nothing that a pod holds does.
        def sign(key: Path) -> str:
            command = [STIGMA, "token", "--key", key, "ada"]
            return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stdout

        def join(token: str) -> None:
            (self.root / "tokens").write_text(token)
            bot = "stigma-client-sim http://node:8080 --clients 1 --duration 1s --tokens tokens"
            nodes[0].run(bot.split())

        join(sign(self.root / "keys/token.key"))
        forged = [token for it in nodes[0].root.glob("run/**/*.*") if (token := sign(it))]
        self.assertTrue(forged)
        for token in forged:
            self.assertRaisesRegex(AssertionError, "not signed with this server's key", join, token)

        nodes[2].run(pod["lifecycle"]["preStop"]["exec"]["command"])
        nodes[2].process.terminate()
        self.assertEqual(nodes[2].process.wait(60), 0)
        self.wait_until_whole(nodes[:2])
        start(nodes[2])
        self.wait_until_whole(nodes)
        self.check_logs(nodes, [f"{self.root}/keys/operator.token"])

    def test_the_image_alone_serves_one_node(self):
        node = Container(self, "node").start(["stigma", "serve", "--guests"], IMAGE)
        wait_for("it to be ready", lambda: node.get(9100, "/readyz"))
        node.run(["stigma-client-sim", "http://node:8080", "--duration", "1s"])

    def test_the_systemd_unit_serves_and_stops_cleanly(self):
        unit = dict(re.findall(r"^(\w+)=(.*)$", (DEPLOY / "stigma.service").read_text(), re.MULTILINE))
        node = Container(self, "node")
        node.write("/etc/stigma/node.toml", 'listen = "0.0.0.0:4433"\nhttp = "0.0.0.0:8080"')
        program, *arguments = shlex.split(unit["ExecStart"])
        node.start(
            [Path(program).name, *arguments], dict(it.split("=") for it in unit["Environment"].split())
        )
        wait_for("it to be ready", lambda: node.get(8080, "/readyz"))
        node.process.terminate()
        self.assertEqual(node.process.wait(60), 0)
        self.check_logs([node], [f"{self.root}/node/operator.token"])
