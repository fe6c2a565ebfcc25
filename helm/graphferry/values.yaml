image:
  repository: graphferry # no image is published: build the Dockerfile and push it
  tag: "" # by default the chart's appVersion, followed by -cuda if there is a GPU
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# Set one of the first four. With none, the server trains a small detector and serves it as "demo".
models:
  url: "" # s3://, gs:// or az://, with credentials from envFrom or the service account
  claim: "" # an existing PersistentVolumeClaim
  image: "" # an image that has `cp`, and the models in /models
  volume: {} # any volume source. Init containers can mount it as "models"
  path: "" # where the models are inside the claim, image folder or volume
  name: "" # the name of a single model. Leave it empty for a repository
  pipeline: false # put the steps of its own YAML file around each model that has one
  pollSeconds: 10 # how often to look for new versions, and for changes to a models.config. 0 never does
  # TensorFlow Serving's models.config, which then chooses the models. Each base_path is a URL, or under /models.
  config: "" # its text, which `helm upgrade` changes with no restart
  configFile: "" # or where it is inside the claim, image folder or volume

# Exports and tuned models, kept so that a restart does not make them again. By default an emptyDir, which lasts as long as the Pod.
cache:
  claim: "" # an existing PersistentVolumeClaim that every replica can write to. New Pods then export nothing
  volume: {} # or any volume source
  maxSize: "" # by default 90% of the volume's size, or a quarter of the Pod's ephemeral-storage, or else 10Gi

# TMPDIR, with the server's own copy of each version that it serves. By default an emptyDir.
tmp:
  volume: {} # any volume source, such as `ephemeral` where the nodes' disks are small

# Any other flag of `graphferry serve` is a GRAPHFERRY_* variable, in env.
server:
  host: 0.0.0.0 # "::" on an IPv6 cluster
  grpcPort: 8001
  httpPort: 8000
  maxConnectionSeconds: 120 # clients then reconnect, and so find new replicas
  startupSeconds: 600 # a Pod whose models take longer to load is restarted
  stopDelaySeconds: 10 # a Pod that is told to stop takes calls for this long, while routes catch up
  drainSeconds: 25 # and then has this long to answer them
  runSeconds: 0 # a run that takes longer is ended. 0 never does
  workers: 0 # how many processes the models are spread over. 0 keeps the server's default
  inProcess: false # run the models in the server's own process, which a crash then ends
  tuning: true # put graphferry's own kernels into the models that they make faster on a CPU
  maxSequences: 0 # for each model that keeps state. 0 keeps the server's default
  maxStateSize: "" # of such a model's sequences together, such as 1Gi. Empty keeps the server's default

replicas: 1 # unused with autoscaling
rollingUpdate:
  maxSurge: 1
  maxUnavailable: 0

resources:
  requests:
    cpu: 1
    memory: 1Gi
  limits:
    cpu: 2 # the server starts as many threads
    memory: 2Gi # the server's --memory-bytes, less the sizeLimit of each memory-backed volume

gpu:
  enabled: false # one for each Pod
  resource: nvidia.com/gpu # a taint with this key is tolerated
  runtimeClassName: ""
  memory: "" # that the models may hold on it together, such as 20Gi. Empty is 80% of the card

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 70 # of the request. 0 turns this target off
  queueMilliseconds: 0 # a call's mean wait. Needs the Pod metric graphferry_mean_queue_seconds

disruptionBudget:
  enabled: false
  maxUnavailable: 1

# Names of existing Secrets.
token:
  secret: "" # callers must send its value as a bearer token
  key: token
tls:
  secret: "" # tls.crt and tls.key, valid for RELEASE.NAMESPACE.svc, and their ca.crt
  clientSecret: "" # callers need a certificate from its ca.crt. Prometheus and `helm test` use its tls.crt

service:
  type: ClusterIP
  annotations: {}

networkPolicy:
  enabled: false
  from: # who may connect
    - podSelector: {}

# A Gateway API HTTPRoute, for both gRPC and HTTP.
route:
  enabled: false
  parentRefs: []
  hostnames: []

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  tlsSecret: ""
  protocol: http # or grpc

serviceMonitor:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

serviceAccount:
  name: "" # an existing one. By default the chart makes its own
  annotations: {}

fullnameOverride: "" # by default, objects take the release's name

# These have Kubernetes's own syntax.
env: []
envFrom: []
volumes: []
volumeMounts: []
initContainers: [] # each gets the server's securityContext, unless it has one
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: [] # each selects this release's Pods, unless it has a labelSelector
priorityClassName: ""
