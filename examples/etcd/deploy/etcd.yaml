apiVersion: v1
kind: Service
metadata: {name: etcd}
spec:
  selector: {app: etcd}
  ports: [{port: 2379}]
---
# The members must find each other before any of them can be ready.
apiVersion: v1
kind: Service
metadata: {name: peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: etcd}
  ports: [{port: 2380}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd}
spec:
  serviceName: peers
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: etcd}
  template:
    metadata:
      labels: {app: etcd}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set ETCD_PORT and the like, and etcd reads every ETCD_ variable as a flag.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: etcd
          image: registry.k8s.io/etcd:3.5.15-0
          command:
            - etcd
            - --name=$(NAME)
            - --data-dir=/data/etcd
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --advertise-client-urls=http://$(NAME).peers:2379
            - --initial-advertise-peer-urls=http://$(NAME).peers:2380
            - --initial-cluster=etcd-0=http://etcd-0.peers:2380,etcd-1=http://etcd-1.peers:2380,etcd-2=http://etcd-2.peers:2380
            - --pre-vote
            - --election-timeout=2000
          env:
            - name: NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SERIALIZABLE_READS, value: "false"}
          readinessProbe:
            httpGet: {path: /health, port: 2379}
            periodSeconds: 1
            timeoutSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 256Mi}}}
