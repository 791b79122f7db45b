version: 1
name: crash
hypothesis: A crash in the middle of a payment pays no bill twice.
operation: bills
fault: {kind: container-kill, target: deployment/clerk}
gate: {witness: bank, call: 2}
control: {source: forgets.diff, violates: [duplicate_external_calls]}
