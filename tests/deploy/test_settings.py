"""Runs the settings in deploy/ as real processes.

Only what a container would have of its own is changed: its paths go into a folder, its ports to free ones,
and every host to loopback.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from pathlib import Path

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
STIGMA = Path(os.environ["STIGMA"])
IMAGE = dict(re.findall(r"(STIGMA_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports():
    """Below those that the system gives out, so that no connection takes one first."""
    for port in range(10_000 + os.getpid() * 64 % 20_000, 32_000):
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            try:
                tcp.bind(("127.0.0.1", port))
                udp.bind(("127.0.0.1", port))
            except OSError:
                continue
        yield port


PORTS = free_ports()


def wait_for(what, check):
    deadline = time.monotonic() + 60
    while not (found := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


class Container:
    def __init__(self, case, name):
        self.case, self.name = case, name
        self.ports = {"2379": case.etcd_port}

    def port(self, inner):
        if str(inner) not in self.ports:
            self.ports[str(inner)] = next(PORTS)
        return self.ports[str(inner)]

    def own(self, text):
        text = re.sub(r"(?<![\w/])(/etc|/run)/stigma", rf"{self.case.root}\1/stigma", text)
        text = text.replace("/var/lib/stigma", f"{self.case.root}/{self.name}")
        return re.sub(r"[\w.-]+:(\d{4})\b", lambda it: f"127.0.0.1:{self.port(it[1])}", text)

    def write(self, path, text):
        path = Path(self.own(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.own(text))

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
            map(self.own, command), env=path, capture_output=True, text=True, timeout=60, check=False
        )
        assert done.returncode == 0, done.stderr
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
        for _ in range(2):
            self.host.run(services["keys"]["entrypoint"] + services["keys"]["command"])
        self.host.write("/etc/stigma/node.toml", (folder / "node.toml").read_text())
        nodes = []
        for target in yaml.safe_load((folder / "prometheus.yml").read_text())["scrape_configs"][0][
            "static_configs"
        ][0]["targets"]:
            name, port = target.split(":")
            self.assertTrue(IMAGE["STIGMA_PRIVATE_HTTP"].endswith(f":{port}"))
            node = Container(self, name)
            for outer, inner in (re.findall(r":(\d+)", it) for it in services[name]["ports"]):
                node.ports[outer] = node.port(inner)
            nodes.append(node.start(["stigma", "serve"], IMAGE | services[name]["environment"]))
        self.wait_until_whole(nodes)

        for node in nodes:
            self.assertIn("stigma_etcd_reachable 1", node.get(9100, "/metrics"))
            self.assertIsNone(node.get(8080, "/metrics"))
        nodes[2].run(["stigma-client-sim", "http://n3:8083", "--clients", "3", "--duration", "2s"])
        self.check_logs(nodes, ["/run/stigma/operator.token"])

    def test_kubernetes_pods_reach_etcd_over_tls_pass_their_probes_and_drain_before_they_stop(self):
        everything = list(yaml.safe_load_all((DEPLOY / "kubernetes.yml").read_text()))
        settings, nodes = (
            next(it for it in everything if it["kind"] == kind) for kind in ["ConfigMap", "StatefulSet"]
        )
        pod = nodes["spec"]["template"]["spec"]["containers"][0]
        names = [f"stigma-{at}" for at in range(nodes["spec"]["replicas"])]
        self.host.write("/etc/stigma/node.toml", settings["data"]["node.toml"])
        self.host.run(["stigma", "certs", "--dir", "/run/stigma/keys", *names])
        secrets = ["/run/stigma/keys/operator.token", "/run/stigma/keys/token.key"]
        for secret in secrets:
            self.host.run(["stigma", "token", "--create", "--key", secret, "nobody"])
        tls = "/run/stigma/etcd"
        self.host.write(f"{tls}/ca.crt", "")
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

        def start(name):
            variables = {
                it["name"]: it.get("value", name).replace("$(STIGMA_NODE)", name) for it in pod["env"]
            }
            services = [it for it in everything if name in it.get("spec", {}).get("selector", {}).values()]
            host, port = variables["STIGMA_PUBLIC_ADDRESS"].split(":")
            self.assertEqual(list(services[0]["metadata"]["annotations"].values()), [host])
            self.assertEqual(services[0]["spec"]["ports"][0]["port"], int(port))
            return Container(self, name).start(["stigma", "serve"], IMAGE | variables)

        nodes = [start(name) for name in names]
        self.wait_until_whole(nodes)
        ports = {it["name"]: it["containerPort"] for it in pod["ports"]}
        for probe in (pod[name]["httpGet"] for name in ["startupProbe", "livenessProbe", "readinessProbe"]):
            wait_for("a probe", lambda probe=probe: nodes[0].get(ports[probe["port"]], probe["path"]))

        nodes[2].run(pod["lifecycle"]["preStop"]["exec"]["command"])
        nodes[2].process.terminate()
        self.assertEqual(nodes[2].process.wait(60), 0)
        self.wait_until_whole(nodes[:2])
        nodes[2] = start(names[2])
        self.wait_until_whole(nodes)
        self.check_logs(nodes, secrets)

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
