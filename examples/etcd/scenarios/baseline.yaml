version: 1
name: baseline
hypothesis: With no fault, every write is acknowledged, and every member shows it at once.
operation: write
always:
  no-stale-read: reads.all(keys, sets.contains(keys, acked))
expect: {written: 250, failed: 0}
