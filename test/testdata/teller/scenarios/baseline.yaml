version: 1
name: baseline
hypothesis: Each bill is paid once.
operation: bills
