version: 1
reviewers:
  - name: root
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFOgYQ2bcvMJJ3nF0f9N0x1lhbMOI+e1+g9uVHGk0wxr
    projects:
      - till
min_serial: {till: 1}
pod_security: baseline
secrets:
  bank-key: {env: BANK_KEY}
github:
  repositories:
    - {name: acme/till, url: "https://git.example.com/acme/till.git", branches: [main]}
