# Three nodes on an etcd that you run. Change the image, the endpoints and play.example, and make the three secrets:
# docs/operations.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stigma
data:
  node.toml: |
    operator_token = "/run/stigma/keys/operator.token"
    token_keys = "/run/stigma/keys/token.pub"
    allowed_origins = "https://play.example"
    # Name your ingress's addresses here, so that a player on a WebSocket is known by their own.
    #trusted_proxies = "10.0.0.0/8"

    [cluster]
    certificates = "/run/stigma/node"

    [cluster.etcd]
    endpoints = ["https://etcd:2379"]
    authority = "/run/stigma/etcd/ca.crt"
    certificate = "/run/stigma/etcd/tls.crt"
    private_key = "/run/stigma/etcd/tls.key"
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stigma
spec:
  serviceName: stigma
  replicas: 3
  # After a stop of all, none is of much use without the others.
  podManagementPolicy: Parallel
  # Time for a node to take its share before the next is drained.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: stigma }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stigma }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set STIGMA_* variables of its own, after the services.
      enableServiceLinks: false
      # The drain's timeout, and time for a checkpoint.
      terminationGracePeriodSeconds: 420
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: stigma }
      containers:
        - name: stigma
          # A pod that has crashed must come back as the same build, so never push another under this tag.
          image: registry.example/stigma:0.1.0
          env:
            - { name: STIGMA_CONFIG, value: /etc/stigma/node.toml }
            - name: STIGMA_NODE
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: STIGMA_CLUSTER_ADDRESS, value: "$(STIGMA_NODE).stigma:4434" }
            - { name: STIGMA_PUBLIC_ADDRESS, value: "$(STIGMA_NODE).play.example:4433" }
            - { name: STIGMA_PUBLIC_URL, value: "https://$(STIGMA_NODE).ws.play.example" }
          ports:
            - { name: players, protocol: UDP, containerPort: 4433 }
            - { name: nodes, protocol: UDP, containerPort: 4434 }
            - { name: http, containerPort: 8080 }
            - { name: private, containerPort: 9100 }
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # It listens only once it has recovered its store.
          startupProbe:
            httpGet: { path: /healthz, port: private }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: private }
          readinessProbe:
            httpGet: { path: /readyz, port: private }
            periodSeconds: 2
          # If the drain is refused or held up, the node stops with its share on its volume, and goes on from there.
          lifecycle:
            preStop:
              exec:
                command:
                  - stigma
                  - ctl
                  - drain
                  - --timeout=5m
                  - --url=127.0.0.1:9100
                  - --operator-token=/run/stigma/keys/operator.token
          volumeMounts:
            - { name: data, mountPath: /var/lib/stigma }
            - { name: settings, mountPath: /etc/stigma, readOnly: true }
            - { name: keys, mountPath: /run/stigma/keys, readOnly: true }
            # A pod mounts only the folder that has its name.
            - { name: nodes, mountPath: /run/stigma/node, subPathExpr: $(STIGMA_NODE), readOnly: true }
            - { name: etcd, mountPath: /run/stigma/etcd, readOnly: true }
      volumes:
        - { name: settings, configMap: { name: stigma } }
        # The mode is 0440.
        - name: keys
          secret:
            secretName: stigma-keys
            defaultMode: 288
            items:
              - { key: operator.token, path: operator.token }
              - { key: token.pub, path: token.pub }
        - name: nodes
          secret:
            secretName: stigma-nodes
            defaultMode: 288
            # Add two of these for each replica.
            items:
              - { key: authority.pem, path: stigma-0/authority.pem }
              - { key: node-stigma-0.pem, path: stigma-0/node-stigma-0.pem }
              - { key: authority.pem, path: stigma-1/authority.pem }
              - { key: node-stigma-1.pem, path: stigma-1/node-stigma-1.pem }
              - { key: authority.pem, path: stigma-2/authority.pem }
              - { key: node-stigma-2.pem, path: stigma-2/node-stigma-2.pem }
        - { name: etcd, secret: { secretName: stigma-etcd, defaultMode: 288 } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 10Gi } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stigma
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: stigma }
---
# The names by which nodes reach each other, also while one joins or drains.
apiVersion: v1
kind: Service
metadata:
  name: stigma
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: stigma }
  ports:
    - { name: nodes, protocol: UDP, port: 4434, targetPort: nodes }
    - { name: private, port: 9100, targetPort: private }
---
# The page and discovery, from any node that is ready. Put an ingress with TLS for play.example before it.
apiVersion: v1
kind: Service
metadata:
  name: stigma-page
spec:
  selector: { app.kubernetes.io/name: stigma }
  ports: [{ name: http, port: 80, targetPort: http }]
# Players must reach each node at an address of its own, also while it drains. Add one of these for each replica.
---
apiVersion: v1
kind: Service
metadata:
  name: stigma-0-players
  annotations: { external-dns.alpha.kubernetes.io/hostname: stigma-0.play.example }
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: stigma-0 }
  ports: [{ name: players, protocol: UDP, port: 4433, targetPort: players }]
---
apiVersion: v1
kind: Service
metadata:
  name: stigma-1-players
  annotations: { external-dns.alpha.kubernetes.io/hostname: stigma-1.play.example }
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: stigma-1 }
  ports: [{ name: players, protocol: UDP, port: 4433, targetPort: players }]
---
apiVersion: v1
kind: Service
metadata:
  name: stigma-2-players
  annotations: { external-dns.alpha.kubernetes.io/hostname: stigma-2.play.example }
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: stigma-2 }
  ports: [{ name: players, protocol: UDP, port: 4433, targetPort: players }]
# A player on a WebSocket must reach each node too. Add one of these for each replica, and have the ingress lead
# stigma-N.ws.play.example to it, with TLS.
---
apiVersion: v1
kind: Service
metadata:
  name: stigma-0-sockets
spec:
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: stigma-0 }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: v1
kind: Service
metadata:
  name: stigma-1-sockets
spec:
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: stigma-1 }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: v1
kind: Service
metadata:
  name: stigma-2-sockets
spec:
  publishNotReadyAddresses: true
  selector: { statefulset.kubernetes.io/pod-name: stigma-2 }
  ports: [{ name: http, port: 80, targetPort: http }]
