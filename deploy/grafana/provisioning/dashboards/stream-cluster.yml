apiVersion: 1

providers:
  - name: stream-cluster
    type: file
    options:
      path: /etc/grafana/dashboards
