# Copy this job into .gitlab-ci.yml, and give the project three protected variables of the type File:
#
#   SHAKEDOWN_SETTINGS     the operator's settings.yaml, which names the trusted reviewers
#   SHAKEDOWN_SIGNER_PUB   the public key that a release gate trusts
#   SHAKEDOWN_SIGNER_KEY   its private key
#
# Whoever can change this job can read that key. Protect it with CODEOWNERS.
shakedown:
  image: golang:1.26-bookworm
  # The native provider needs no Docker, but it needs a privileged runner. Put that runner's tag here.
  tags: [privileged]
  timeout: 1h
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    SHAKEDOWN_VERSION: latest # pin a release
    SHAKEDOWN_HOME: /var/lib/shakedown
    SHAKEDOWN_ISOLATION: bubblewrap # none of the commit's commands runs without it
    GIT_DEPTH: 0 # for `git describe`, and for a rollout from an earlier commit
    GIT_SUBMODULE_STRATEGY: recursive
  before_script:
    - CGO_ENABLED=0 GOBIN=/usr/local/bin go install "github.com/shakedown/shakedown/cmd/shakedown@$SHAKEDOWN_VERSION"
    - install -d -m 700 "$SHAKEDOWN_HOME" "$SHAKEDOWN_HOME/keys"
    - install -m 600 "$SHAKEDOWN_SETTINGS" "$SHAKEDOWN_HOME/settings.yaml"
    # The sandbox hides the home from the commit's commands, so the key's only copy belongs there.
    - install -m 600 "$SHAKEDOWN_SIGNER_KEY" "$SHAKEDOWN_HOME/keys/signer.key" && rm "$SHAKEDOWN_SIGNER_KEY"
  script:
    # Exit codes: 0 passed, 1 failed, 2 bad usage or input, 3 inconclusive, 4 refused.
    - shakedown run --commit "$CI_COMMIT_SHA" --provider native --out shakedown-out
    # A run can pass without qualifying. This line is the gate.
    - shakedown verify shakedown-out/evidence.dsse.json --key "$SHAKEDOWN_SIGNER_PUB" --commit "$CI_COMMIT_SHA" --isolation bubblewrap
  artifacts:
    when: always
    paths: [shakedown-out]
    reports:
      junit: shakedown-out/junit.xml
