apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamocc
spec:
  replicas: 2 # at most one for each partition of the events topic is busy
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15 # the worker commits and exits within 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: streamocc
          args: [run, --config, /etc/streamocc/streamocc.yaml]
          envFrom:
            # For STREAMOCC_KAFKA__SASL__PASSWORD and the like.
            - secretRef: {name: streamocc, optional: true}
          ports:
            - {name: metrics, containerPort: 9108}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            # Room for 8 partitions at the default caps; docs/operations.md has the sums.
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamocc, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: streamocc}
        - name: scratch
          emptyDir: {sizeLimit: 128Mi}
