# Three nodes with etcd, Prometheus and Grafana, for this machine alone. docs/operations.md has the steps.
name: stigma

x-image: &image
  # It is built once, so that a node that has crashed comes back as the same build. For another, change the tag.
  image: stigma:0.1.0
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *image
  # One that has been drained exits 0, and stays away.
  restart: on-failure
  stop_grace_period: 2m
  depends_on:
    keys: { condition: service_completed_successfully }
    etcd: { condition: service_started }

x-keys: &keys { type: volume, source: keys, target: /run/stigma, read_only: true }

services:
  # Only this sees the whole volume, with the authority's key. Each node mounts the folder that has its name.
  keys:
    <<: *image
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    entrypoint: [sh, -ec]
    command:
      - |
        cd /run/stigma
        stigma certs --dir certs n1 n2 n3
        stigma token --key operator.token --create nobody >/dev/null
        for node in n1 n2 n3; do
          mkdir -p "$$node/certs"
          ln -f operator.token "$$node"
          ln -f certs/authority.pem "certs/node-$$node.pem" "$$node/certs"
        done
    volumes: ["keys:/run/stigma"]

  n1:
    <<: *node
    environment:
      STIGMA_CONFIG: /etc/stigma/node.toml
      STIGMA_NODE: n1
      STIGMA_CLUSTER_ADDRESS: n1:4434
      STIGMA_PUBLIC_ADDRESS: 127.0.0.1:4441
      STIGMA_PUBLIC_URL: http://127.0.0.1:8081
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:4441:4433/udp"]
    volumes:
      - ./node.toml:/etc/stigma/node.toml:ro
      - { <<: *keys, volume: { subpath: n1, nocopy: true } }
      - n1:/var/lib/stigma

  n2:
    <<: *node
    environment:
      STIGMA_CONFIG: /etc/stigma/node.toml
      STIGMA_NODE: n2
      STIGMA_CLUSTER_ADDRESS: n2:4434
      STIGMA_PUBLIC_ADDRESS: 127.0.0.1:4442
      STIGMA_PUBLIC_URL: http://127.0.0.1:8082
    ports: ["127.0.0.1:8082:8080", "127.0.0.1:4442:4433/udp"]
    volumes:
      - ./node.toml:/etc/stigma/node.toml:ro
      - { <<: *keys, volume: { subpath: n2, nocopy: true } }
      - n2:/var/lib/stigma

  n3:
    <<: *node
    environment:
      STIGMA_CONFIG: /etc/stigma/node.toml
      STIGMA_NODE: n3
      STIGMA_CLUSTER_ADDRESS: n3:4434
      STIGMA_PUBLIC_ADDRESS: 127.0.0.1:4443
      STIGMA_PUBLIC_URL: http://127.0.0.1:8083
    ports: ["127.0.0.1:8083:8080", "127.0.0.1:4443:4433/udp"]
    volumes:
      - ./node.toml:/etc/stigma/node.toml:ro
      - { <<: *keys, volume: { subpath: n3, nocopy: true } }
      - n3:/var/lib/stigma

  etcd:
    image: quay.io/coreos/etcd:v3.5.21
    command:
      - etcd
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-retention=1h
    restart: unless-stopped
    volumes: ["etcd:/var/lib/etcd"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../alerts.yml:/etc/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/stigma.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ../dashboard.json:/etc/grafana/stigma.json:ro

volumes: { keys: {}, n1: {}, n2: {}, n3: {}, etcd: {}, prometheus: {} }
