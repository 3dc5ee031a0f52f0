apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: streamocc}
    includeSelectors: true
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
configMapGenerator:
  - name: streamocc
    files: [streamocc.yaml]
images:
  # Build deploy/Dockerfile, push it to your registry, and name it here.
  - {name: streamocc, newName: registry.example.com/streamocc, newTag: 0.1.0}
