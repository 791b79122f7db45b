version: 1
name: rolled
hypothesis: While every member is restarted in turn, no acknowledged write is lost and no read is stale.
operation: write
fault: {kind: rollout, target: statefulset/etcd}
steps: [start, wait: written >= 10, inject]
always:
  no-stale-read: reads.all(keys, sets.contains(keys, acked))
