# Triton replicas on GPUs. This manifest hasn't met a cluster.
# The claim naon-models, from claims.yaml, must hold a folder from
# `naon export --out repository --target cuda`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: naon
spec:
  replicas: 2
  strategy:
    # An old pod gives up its GPU first. By default a new one would wait for a spare GPU.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: naon}
  template:
    metadata:
      labels: {app: naon}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8002"
    spec:
      # Triton takes up to 30 seconds to finish the requests in flight.
      terminationGracePeriodSeconds: 45
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:26.08-py3
          args:
            - tritonserver
            # Not the volume's root: Triton takes its lost+found for a broken model, and exits.
            - --model-repository=/models/repository
            - --disable-auto-complete-config
          env:
            # cuDNN's attention builds a plan for each new shape, and batches have many shapes.
            - {name: TORCH_CUDNN_SDPA_DEPRIORITIZED, value: "1"}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
          # After a fatal CUDA error Triton still calls itself ready, so each probe is an inference.
          # It waits its turn behind real work, hence the long timeouts.
          startupProbe:
            exec: &infer
              command:
                - curl
                - --fail
                - --silent
                - --noproxy
                - "*"
                - --json
                - >-
                  {"inputs": [
                  {"name": "input_ids", "datatype": "INT32", "shape": [1, 2], "data": [0, 0]},
                  {"name": "sentence_lengths", "datatype": "INT32", "shape": [1, 2], "data": [1, 1]}]}
                - http://localhost:8000/v2/models/naon/infer
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 60
          readinessProbe: {exec: *infer, periodSeconds: 10, timeoutSeconds: 30}
          livenessProbe: {exec: *infer, periodSeconds: 20, timeoutSeconds: 60}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: naon-models, readOnly: true}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
---
# Headless, so that the name resolves to every ready pod and each client spreads its requests.
# Behind one cluster address, a gRPC connection would stay with one pod.
apiVersion: v1
kind: Service
metadata:
  name: naon
spec:
  clusterIP: None
  selector: {app: naon}
  ports:
    - {name: http, port: 8000}
    - {name: grpc, port: 8001}
    - {name: metrics, port: 8002}
