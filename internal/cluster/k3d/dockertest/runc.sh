#!/bin/sh
# runc, with CAP_SYS_RESOURCE taken out of every container. Docker 20.10 asks for all capabilities for a
# privileged one, and runc fails on a machine that lacks any of them, as CI containers often lack this one.
set -eu
previous=
for argument; do
	case $previous in
	--bundle) spec=$argument/config.json ;;
	--process) spec=$argument ;;
	esac
	previous=$argument
done
if [ -n "${spec:-}" ]; then
	sed -i 's/"CAP_SYS_RESOURCE",//g; s/,"CAP_SYS_RESOURCE"//g' "$spec"
	# dockerd runs itself again as a hook, with no environment, and its libraries may have been fetched with it.
	engine=$(sed -n 's|.*"path":"/proc/\([0-9]*\)/exe".*|\1|p' "$spec")
	if [ -n "$engine" ] && libraries=$(tr '\0' '\n' <"/proc/$engine/environ" | grep ^LD_LIBRARY_PATH=); then
		sed -i "s|\"path\":\"/proc/$engine/exe\"|&,\"env\":[\"$libraries\"]|" "$spec"
	fi
fi
exec runc "$@"
