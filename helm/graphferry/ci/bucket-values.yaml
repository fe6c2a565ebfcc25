# A repository in S3, read with the service account's role, on replicas that follow the load.
models:
  url: s3://example-models/production
cache:
  claim: exports # ReadWriteMany, so that a new replica does not export again
  maxSize: 40Gi # less than the claim holds
podSecurityContext:
  fsGroup: 65532 # lets the server write there
  fsGroupChangePolicy: OnRootMismatch
server:
  runSeconds: 30
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/read-models
env:
  - {name: AWS_REGION, value: eu-west-1}
  - {name: GRAPHFERRY_LOG_FORMAT, value: json}
resources:
  requests: {cpu: 4, memory: 4Gi, ephemeral-storage: 10Gi}
  limits: {cpu: 4, memory: 4Gi}
autoscaling:
  enabled: true
  minReplicas: 3
  maxReplicas: 20
disruptionBudget:
  enabled: true
topologySpreadConstraints:
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
dashboard:
  enabled: true
