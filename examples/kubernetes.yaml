# A Flink session cluster for corpusmill, with a worker pool beside each TaskManager.
#
# NOT RUN: this file has never been applied to a cluster. The same processes, with the same pool
# command, have run on separate hosts without Kubernetes. See docs/clusters.md.
#
# Replace the worker's image with one that you built from the Dockerfile, and make the secret:
#   kubectl create secret generic corpusmill-store --from-env-file=aws.env
apiVersion: v1
kind: ConfigMap
metadata: {name: flink}
data:
  FLINK_PROPERTIES: |
    jobmanager.rpc.address: flink-jobmanager
    blob.server.port: 6124
    taskmanager.numberOfTaskSlots: 4
    taskmanager.memory.process.size: 3g
    taskmanager.network.sort-shuffle.min-buffers: 128
    restart-strategy.type: exponential-delay
    restart-strategy.exponential-delay.attempts-before-reset-backoff: 5
---
apiVersion: v1
kind: Service
metadata: {name: flink-jobmanager}
spec:
  selector: {app: flink, role: jobmanager}
  ports:
    - {name: rpc, port: 6123}
    - {name: blob, port: 6124}
    - {name: rest, port: 8081}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: flink-jobmanager}
spec:
  selector: {matchLabels: {app: flink, role: jobmanager}}
  template:
    metadata: {labels: {app: flink, role: jobmanager}}
    spec:
      containers:
        - name: jobmanager
          image: flink:1.20-java17
          args: [jobmanager]
          envFrom: [{configMapRef: {name: flink}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: flink-taskmanager}
spec:
  replicas: 2
  selector: {matchLabels: {app: flink, role: taskmanager}}
  template:
    metadata: {labels: {app: flink, role: taskmanager}}
    spec:
      containers:
        - name: taskmanager
          image: flink:1.20-java17
          args: [taskmanager]
          envFrom: [{configMapRef: {name: flink}}]
          resources: {requests: {cpu: 500m, memory: 3Gi}}
        - name: workers
          image: registry.example.com/corpusmill-worker
          command: [corpusmill-worker, --pool]
          envFrom: [{secretRef: {name: corpusmill-store}}]
          resources: {requests: {cpu: "4", memory: 4Gi}} # a core and a gigabyte for each slot
---
# Flink and the pool run code for anyone who reaches them. `kubectl port-forward` still gets through.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: flink}
spec:
  podSelector: {matchLabels: {app: flink}}
  ingress: [{from: [{podSelector: {matchLabels: {app: flink}}}]}]
