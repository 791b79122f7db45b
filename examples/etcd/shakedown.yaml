version: 1
name: etcd

deploy:
  sources: [{manifests: deploy}]
  published_only: true # this repository holds no code

operations:
  # 250 writes in 25 seconds, to any ready member, while every member is read.
  write:
    setup:
      # A client's setting. It lives in the deployment so that a control can change it.
      - exec: {target: statefulset/etcd, command: [sh, -c, echo $SERIALIZABLE_READS]}
        save: {serializable: body}
    start:
      - grpc: {address: "etcd:2379", method: etcdserverpb.KV/Put, descriptors: api/etcd.binpb, bytes: text, json: {key: "${unique}/${index}", value: tea}}
        repeat: {count: 250, every: 100ms}
        timeout: 2s
        fields: {acked: acknowledged, written: size(acknowledged), failed: errors}
    observe:
      - grpc:
          address: "etcd:2379"
          each: statefulset/etcd
          method: etcdserverpb.KV/Range
          descriptors: api/etcd.binpb
          bytes: text
          json: {key: "${unique}/", range_end: "${unique}0", serializable: "${serializable}"}
        timeout: 500ms
        fields:
          # A member may refuse to answer. One that answers must be right.
          reads: pods.filter(p, p.code == "OK").map(p, p.body.kvs.map(kv, int(kv.key.split("/")[1])))
          answering: size(pods.filter(p, p.code == "OK"))
      - grpc: {address: "etcd:2379", each: statefulset/etcd, method: etcdserverpb.Maintenance/Status, descriptors: api/etcd.binpb}
        timeout: 500ms
        fields:
          leader: pods.filter(p, p.code == "OK" && p.body.leader == p.body.header.member_id)[0].pod
          term: math.greatest(pods.filter(p, p.code == "OK").map(p, p.body.raft_term))
    # A write that meets an election may fail, but most must get through.
    steady: {answering: 3, written: {min: 125}, failed: {max: 125}}
    invariants:
      no-write-lost: reads.all(keys, sets.contains(keys, acked))

# The longest timer is the 7 seconds for which etcd lets a request wait.
converge: {quiet: 8s, interval: 500ms}

scenarios: [scenarios/*.yaml]
