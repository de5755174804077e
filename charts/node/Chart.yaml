apiVersion: v2
name: node
description: The node proxy of a lateen mesh in ambient mode
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
