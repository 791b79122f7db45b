version: 1
name: leader-killed
hypothesis: When the leader is killed, no acknowledged write is lost and no read is stale.
operation: write
fault: {kind: container-kill, target: statefulset/etcd, pod: leader}
steps: [start, wait: written >= 10, inject]
always:
  no-stale-read: reads.all(keys, sets.contains(keys, acked))
