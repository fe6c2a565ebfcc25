apiVersion: v2
name: graphferry
description: Serves Paddle, TensorFlow and ONNX models over gRPC and HTTP, with the Open Inference Protocol
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0" # for the sleep before a Pod stops
