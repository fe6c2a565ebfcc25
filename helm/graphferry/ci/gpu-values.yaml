# A repository on a shared claim, with a GPU for each replica and none to spare during a rollout.
models:
  claim: models
  path: vision
gpu:
  enabled: true
  runtimeClassName: nvidia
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
