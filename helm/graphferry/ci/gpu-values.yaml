# A repository on a shared claim, with a GPU for each replica and none to spare during a rollout.
models:
  claim: models
  path: vision
tmp: # for models that are too large for the node's disk
  volume:
    ephemeral:
      volumeClaimTemplate:
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
podSecurityContext:
  fsGroup: 65532 # lets the server write there
gpu:
  enabled: true
  runtimeClassName: nvidia
  memory: 20Gi
nodeSelector:
  nvidia.com/gpu.present: "true"
tolerations:
  - {key: dedicated, value: inference, effect: NoSchedule}
rollingUpdate:
  maxSurge: 0
  maxUnavailable: 1
resources:
  requests: {cpu: 4, memory: 8Gi}
  limits: {cpu: 4, memory: 8Gi}
autoscaling:
  enabled: true
  maxReplicas: 4
  cpuPercent: 0
  queueMilliseconds: 50
