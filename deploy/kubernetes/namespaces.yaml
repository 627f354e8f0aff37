apiVersion: v1
kind: Namespace
metadata:
  name: rookery
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# An agent keeps its rig's key on the node, and only this level allows a hostPath.
apiVersion: v1
kind: Namespace
metadata:
  name: rookery-rigs
  labels:
    pod-security.kubernetes.io/enforce: privileged
