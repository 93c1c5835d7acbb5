# The storage for server.yaml and job.yaml. It hasn't met a cluster.
# Pods on several nodes mount each claim at once, which a default block disk doesn't allow.
# Replace shared-files with a storage class of yours that does, such as NFS, EFS or Filestore.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: naon-models
spec:
  accessModes: [ReadWriteMany]
  storageClassName: shared-files
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: naon-corpus
spec:
  accessModes: [ReadWriteMany]
  storageClassName: shared-files
  resources:
    # Enough for the input and the output.
    requests: {storage: 100Gi}
