# Orders a corpus in eight shards, through server.yaml's replicas. It hasn't met a cluster.
# The claim naon-corpus, from claims.yaml, must hold the corpus in input/.
apiVersion: batch/v1
kind: Job
metadata:
  name: naon-order
spec:
  completionMode: Indexed
  # The N of --shard K/N, below.
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 6
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # Wrong usage, which no retry mends.
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
      # The shard is finished, with more error records than --max-error-rate allows.
      - action: FailIndex
        onExitCodes: {operator: In, values: [3]}
  template:
    spec:
      restartPolicy: Never
      securityContext: {fsGroup: 1000}
      containers:
        - name: order
          # The client stage of deploy/Dockerfile, in your registry.
          image: naon-client
          command: [naon-order]
          args:
            - /corpus/input
            - -o
            - /corpus/output/shard-$(SHARD)/
            - --shard=$(SHARD)/8
            - --resume
            - --max-error-rate=0.001
            - --server=naon:8001
            - --server-model=naon:1
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: corpus, mountPath: /corpus}
      volumes:
        - name: corpus
          persistentVolumeClaim: {claimName: naon-corpus}
