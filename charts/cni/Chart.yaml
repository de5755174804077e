apiVersion: v2
name: cni
description: The CNI plugin and node agent of a lateen mesh
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
