apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sh, -c, echo seeded > /data/index.html]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Mi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store, namespace: prod}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      initContainers:
        - name: copy
          image: busybox
          command: [cp, /data/index.html, /site]
          volumeMounts: [{name: data, mountPath: /data}, {name: site, mountPath: /site}]
      containers:
        - name: main
          image: busybox
          command: [sh, -c, httpd -p 8081 -h /site && exec httpd -f -p 8080 -h /site]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          volumeMounts: [{name: site, mountPath: /site}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  volumeClaimTemplates:
    - metadata: {name: site}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: store}
spec:
  type: NodePort
  selector: {app: store}
  ports:
    - {name: web, port: 80, targetPort: 8080, nodePort: 30080}
    - {name: admin, port: 81, targetPort: 8081}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: main
          image: busybox
          securityContext: {readOnlyRootFilesystem: true}
          env:
            - {name: STORE, value: store.prod.svc.cluster.local}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
