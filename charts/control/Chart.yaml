apiVersion: v2
name: control
description: One revision of lateen's control plane
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
