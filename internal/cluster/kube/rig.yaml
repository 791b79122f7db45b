apiVersion: v1
kind: ServiceAccount
metadata: {name: shakedown-rig, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shakedown-rig}
rules:
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shakedown-rig}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shakedown-rig}
subjects: [{kind: ServiceAccount, name: shakedown-rig, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: shakedown-rig, namespace: kube-system}
spec:
  selector: {matchLabels: {app: shakedown-rig}}
  template:
    metadata: {labels: {app: shakedown-rig}}
    spec:
      serviceAccountName: shakedown-rig
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: shakedown-rig
          image: {{printf "%q" .Image}}
          imagePullPolicy: Never
          command: [/shakedown-rig-server]
          env: [{name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          securityContext: {privileged: true, runAsUser: 0}
          # Every connection crosses the rig, so a busy application that starved it would get latency that no scenario asked for.
          resources: {requests: {cpu: {{.MilliCPU}}m, memory: 64Mi}}
          volumeMounts:
            - {name: cgroup, mountPath: /node/cgroup}
            - {name: cni-bin, mountPath: /node/cni-bin}
            - {name: cni-config, mountPath: /node/cni-config}
      volumes:
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup}}
        - {name: cni-bin, hostPath: {path: {{printf "%q" .CNI.Bin}}}}
        - {name: cni-config, hostPath: {path: {{printf "%q" .CNI.Config}}}}
