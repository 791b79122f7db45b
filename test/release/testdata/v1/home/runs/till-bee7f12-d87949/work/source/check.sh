echo "checking the till"
test -z "$FLAKE"
