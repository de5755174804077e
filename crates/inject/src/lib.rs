//! Adds the sidecar to a pod.
