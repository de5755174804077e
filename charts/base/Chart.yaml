apiVersion: v2
name: base
description: The custom resource definitions of lateen, which are interchangeable with Istio's
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
