apiVersion: v2
name: gateway
description: An ingress or egress gateway for a lateen mesh
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
