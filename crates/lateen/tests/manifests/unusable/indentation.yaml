apiVersion: v1
kind: Service
metadata:
  name: a
   namespace: b
