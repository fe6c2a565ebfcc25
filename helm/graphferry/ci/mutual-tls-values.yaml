# Only callers with a certificate. An init container unpacks the models, and a plugin comes from a ConfigMap.
tls:
  secret: ranker-tls
  clientSecret: ranker-client
models:
  volume:
    emptyDir: {sizeLimit: 2Gi}
initContainers:
  - name: unpack
    image: busybox:1.37
    command: [tar, -xzf, /archives/ranker.tar.gz, -C, /models]
    volumeMounts:
      - {name: archives, mountPath: /archives, readOnly: true}
      - {name: models, mountPath: /models}
volumes:
  - name: archives
    persistentVolumeClaim: {claimName: archives}
  - name: plugin
    configMap: {name: ranker-rules}
volumeMounts:
  - {name: plugin, mountPath: /plugin}
env:
  - {name: GRAPHFERRY_PLUGIN, value: /plugin/rules.py}
replicas: 3
networkPolicy:
  enabled: true
