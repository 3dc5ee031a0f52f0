# Headless, so that Prometheus finds every worker, and those that aren't ready too.
apiVersion: v1
kind: Service
metadata:
  name: streamocc
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: metrics, port: 9108, targetPort: metrics}
