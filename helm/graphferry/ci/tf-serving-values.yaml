# In place of TensorFlow Serving: its ports, and its models.config.
models:
  claim: models
  config: |
    model_config_list {
      config {
        name: "ranker"
        base_path: "/models/ranker"
        model_platform: "tensorflow"
        model_version_policy { specific { versions: 41 versions: 42 } }
        version_labels { key: "stable" value: 41 }
        version_labels { key: "canary" value: 42 }
      }
    }
server:
  grpcPort: 8500
  httpPort: 8501
replicas: 2
