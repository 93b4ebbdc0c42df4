# One collector on each node. Events go to the node's /var/log/proctap, for its log agent.
#
# NOT RUN on a node. The tests check that proctap accepts the configuration, and run the image with
# the same privileges under Podman.
# No image is published: make one with `scripts/package --image`, and push it to your registry.
apiVersion: v1
kind: ConfigMap
metadata:
  name: proctap
data:
  proctap.toml: |
    # NAME, POD/NAME or NAMESPACE/POD/NAME; each part takes globs.
    container = ["postgres"]
    label = ["cluster=example"]
    marker = ["postgresql:query__*"]
    spans = true
    slower-than = "100ms"
    output = "/var/log/proctap/events.jsonl"
    rotate-size = "100M"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proctap
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctap}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctap}
    spec:
      hostPID: true  # proctap sees nothing outside its own pid namespace
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: proctap
          image: registry.example.com/proctap:0.1.0
          args: [collect, --config, /etc/proctap/proctap.toml, --host, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            # docs/collector.md lists the capabilities that it needs; a cluster's seccomp and
            # AppArmor profiles decide whether those alone will do.
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/proctap, readOnly: true}
            - {name: events, mountPath: /var/log/proctap}
            # The names of containers and pods. Here and below, give for CRI-O
            # /var/lib/containers/storage/overlay-containers, for Docker /var/lib/docker/containers,
            # and for k3s /run/k3s/containerd/io.containerd.runtime.v2.task.
            - name: containers
              mountPath: /run/containerd/io.containerd.runtime.v2.task
              readOnly: true
      volumes:
        - name: config
          configMap: {name: proctap}
        - name: events
          hostPath: {path: /var/log/proctap, type: DirectoryOrCreate}
        - name: containers
          hostPath: {path: /run/containerd/io.containerd.runtime.v2.task, type: Directory}
