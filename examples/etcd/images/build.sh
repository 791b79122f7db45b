#!/usr/bin/env bash
# Puts Debian's etcd into an image as it is, with no registry, no Docker and no privileges.
# Usage: build.sh IMAGE.tar
set -euo pipefail

declare -r image=${1:?usage: build.sh IMAGE.tar}
declare -r keyring=/usr/share/keyrings/debian-archive-keyring.gpg cache=${XDG_CACHE_HOME:-$HOME/.cache}/etcd-example

if ! command -v apt-get >/dev/null || [[ ! -r $keyring ]]; then
  echo 'This build needs apt-get and debian-archive-keyring, as on Debian 12.' >&2
  exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
mkdir -p "$work/root" "$cache/lists/partial"
cd "$work"

# This apt leaves the machine's own lists alone.
echo "deb [signed-by=$keyring] http://deb.debian.org/debian bookworm main" >sources.list
declare -ra apt=(
  flock "$cache/lock" apt-get -qq -o "Dir::State::Lists=$cache/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$cache"
  -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "APT::Sandbox::User=$(id -un 2>/dev/null)"
  -o Acquire::Languages=none -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false -o Acquire::Retries=3
)
export http_proxy=${http_proxy:-${HTTP_PROXY:-}}
"${apt[@]}" update --error-on=any
"${apt[@]}" download etcd-server libc6 busybox-static
for deb in *.deb; do
  dpkg-deb --fsys-tarfile "$deb" | tar -x --no-same-owner --exclude=./usr/share --exclude=gconv -C root
done

# The rest is what "docker save" would write.
declare -ra tar=(tar --create --sort=name --mtime=@0 --numeric-owner "--owner=0" "--group=0" "--mode=u+rw,go=rX")
"${tar[@]}" -f layer.tar -C root .
cat >config.json <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux", "config": {"User": "999:999", "Env": ["PATH=/usr/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d' ' -f1)"]}}
END
echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
"${tar[@]}" -f "$image" manifest.json config.json layer.tar
