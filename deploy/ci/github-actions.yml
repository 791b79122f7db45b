# Copy this file to .github/workflows/shakedown.yml, and give the repository:
#
#   the variable SHAKEDOWN_SETTINGS     the operator's settings.yaml, which names the trusted reviewers
#   the variable SHAKEDOWN_SIGNER_PUB   the public key that a release gate trusts
#   the secret   SHAKEDOWN_SIGNER_KEY   its private key
#
# Whoever can change this file can read that key. Protect it with CODEOWNERS, or run `shakedown serve`.
name: shakedown

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  qualify:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      SHAKEDOWN_VERSION: latest # pin a release
      SHAKEDOWN_ISOLATION: bubblewrap # none of the commit's commands runs without it
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          submodules: recursive
          fetch-depth: 0 # for `git describe`, and for a rollout from an earlier commit

      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false

      - name: Install Shakedown
        run: |
          CGO_ENABLED=0 go install "github.com/shakedown/shakedown/cmd/shakedown@$SHAKEDOWN_VERSION"
          # The sandbox around the commit's commands needs user namespaces, which this image restricts.
          if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
            sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          fi
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
          echo "SHAKEDOWN_HOME=$RUNNER_TEMP/shakedown-home" >> "$GITHUB_ENV"

      - name: Write the operator's settings
        env:
          SETTINGS: ${{ vars.SHAKEDOWN_SETTINGS }}
          SIGNER_KEY: ${{ secrets.SHAKEDOWN_SIGNER_KEY }}
        run: |
          umask 077
          mkdir -p "$SHAKEDOWN_HOME/keys"
          printf '%s\n' "${SETTINGS:?set the variable SHAKEDOWN_SETTINGS}" > "$SHAKEDOWN_HOME/settings.yaml"
          printf '%s\n' "${SIGNER_KEY:?set the secret SHAKEDOWN_SIGNER_KEY}" > "$SHAKEDOWN_HOME/keys/signer.key"

      # Exit codes: 0 passed, 1 failed, 2 bad usage or input, 3 inconclusive, 4 refused.
      - name: Qualify the commit
        run: shakedown run --commit "$GITHUB_SHA" --out "$RUNNER_TEMP/shakedown-out"

      # A run can pass without qualifying. This step is the gate.
      - name: Verify the evidence
        env:
          SIGNER_PUB: ${{ vars.SHAKEDOWN_SIGNER_PUB }}
        run: |
          printf '%s\n' "${SIGNER_PUB:?set the variable SHAKEDOWN_SIGNER_PUB}" > "$RUNNER_TEMP/signer.pub"
          shakedown verify "$RUNNER_TEMP/shakedown-out/evidence.dsse.json" --key "$RUNNER_TEMP/signer.pub" --commit "$GITHUB_SHA" --isolation bubblewrap

      - name: Show the summary
        if: always()
        run: |
          if [ -f "$RUNNER_TEMP/shakedown-out/summary.md" ]; then
            cat "$RUNNER_TEMP/shakedown-out/summary.md" >> "$GITHUB_STEP_SUMMARY"
          fi

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shakedown-${{ github.run_attempt }}
          path: ${{ runner.temp }}/shakedown-out
