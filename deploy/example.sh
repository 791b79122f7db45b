#!/bin/sh
# Copies an example into a git repository of its own, and reviews its contract with a generated key
# that is trusted for that project alone.
set -eu

shakedown=$1 example=$2 dir=$3
if [ -n "$(ls -A "$dir" 2>/dev/null)" ]; then
	echo "$dir is not empty; remove it, or choose another with DIR=..." >&2
	exit 2
fi

mkdir -p "$dir"
cp -R "$example/." "$dir"
git -C "$dir" init --quiet --initial-branch main
commit() {
	git -C "$dir" add --all
	git -C "$dir" -c user.name=Example -c user.email= -c commit.gpgsign=false commit --quiet --message "$1"
}
# A scenario that upgrades from the previous commit needs one.
commit "Add $(basename "$example")"
# With no key of the user's in sight, review makes one in the installation's home.
SHAKEDOWN_HOME=${SHAKEDOWN_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/shakedown} HOME=$dir SSH_AUTH_SOCK='' \
	"$shakedown" review "$dir" --trust --yes >/dev/null
commit "Review the contract"
echo "Ready: shakedown run $dir"
