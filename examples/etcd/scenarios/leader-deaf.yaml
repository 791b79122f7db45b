version: 1
name: leader-deaf
hypothesis: A leader that can send to its peers and cannot hear them is replaced, and answers no read with old data.
operation: write
fault: {kind: partition, target: statefulset/etcd, pod: leader, from: peers, direction: inbound, for: 8s, confirm: term > before.term}
steps: [start, wait: written >= 10, inject]
always:
  no-stale-read: reads.all(keys, sets.contains(keys, acked))
  never-two-seconds-stale: reads.all(keys, size(keys) + 20 > size(acked))
control:
  env: {statefulset/etcd: {SERIALIZABLE_READS: "true"}}
  violates: [never-two-seconds-stale]
