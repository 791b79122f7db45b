version: 1
name: baseline
hypothesis: With no fault, each item is charged once.
operation: order
