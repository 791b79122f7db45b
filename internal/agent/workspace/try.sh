#!/bin/sh
# Asks Shakedown to run the failing scenario on the working tree, and prints how that went.
# It exits with 0 for a pass, 1 for a failure, and 3 for anything else.
set -eu
box=$(dirname "$0")
cd "$(git rev-parse --show-toplevel)"

# The sandbox does not let the clone's own .git be written to.
mkdir -p "$box/objects"
export GIT_INDEX_FILE="$box/index.$$" GIT_OBJECT_DIRECTORY="$box/objects" GIT_ALTERNATE_OBJECT_DIRECTORIES="$PWD/.git/objects"
git read-tree "$SHAKEDOWN_BASE"
git add --all
tree=$(git write-tree)
git diff-tree -p --binary "$SHAKEDOWN_BASE" "$tree" >"$box/part.$$"
mv "$box/part.$$" "$box/$tree.diff"

until [ -e "$box/$tree.answer" ]; do sleep 1; done
{
	read -r code
	cat
} <"$box/$tree.answer"
exit "$code"
