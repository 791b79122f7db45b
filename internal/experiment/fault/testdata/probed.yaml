apiVersion: apps/v1
kind: Deployment
metadata: {name: probed}
spec:
  selector: {matchLabels: {app: probed}}
  template:
    metadata: {labels: {app: probed}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: app
          livenessProbe: {httpGet: {path: /lamp, port: 8080}, periodSeconds: 1, failureThreshold: 5}
