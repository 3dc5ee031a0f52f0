apiVersion: 1
providers:
  - name: streamocc
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
