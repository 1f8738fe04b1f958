apiVersion: 1
providers:
  - name: cardwatch
    folder: cardwatch
    type: file
    options:
      path: /etc/grafana/dashboards
