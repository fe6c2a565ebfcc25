# One model from an image, behind an Ingress and a token.
image:
  pullSecrets: [registry]
models:
  image: example/ocr-model:2.1
  name: ocr
  pipeline: true
  pollSeconds: 0
replicas: 2
token:
  secret: ocr-token
ingress:
  enabled: true
  className: traefik
  host: ocr.example.com
  tlsSecret: ocr-example-com
networkPolicy:
  enabled: true
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: traefik}
disruptionBudget:
  enabled: true
  maxUnavailable: 50%
