version: 1
name: leader-partitioned
hypothesis: A leader that is cut off from its peers is replaced, and answers no read with old data.
operation: write
fault: {kind: partition, target: statefulset/etcd, pod: leader, from: peers, for: 8s, confirm: term > before.term}
steps: [start, wait: written >= 10, inject]
always:
  no-stale-read: reads.all(keys, sets.contains(keys, acked))
  never-two-seconds-stale: reads.all(keys, size(keys) + 20 > size(acked))
control:
  env: {statefulset/etcd: {SERIALIZABLE_READS: "true"}}
  violates: [never-two-seconds-stale]
