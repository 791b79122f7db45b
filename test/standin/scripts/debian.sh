# Sourced by each script here, which assembles one image from Debian 12's packages, with no registry, no Docker and no
# privileges. Its argument is the file to write.
set -euo pipefail

declare -r image=${1:?give the file to write} keyring=/usr/share/keyrings/debian-archive-keyring.gpg
if ! command -v apt-get dpkg-deb >/dev/null || [[ ! -r $keyring ]]; then
  echo "A stand-in needs apt-get, dpkg-deb and debian-archive-keyring, as on Debian 12." >&2
  exit 1
fi
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
triplet=$(uname -m)-linux-gnu
declare -r here work triplet root=$work/root lists=$here/lists
umask 022
mkdir -p "$root" "$work/debs/partial" "$lists/partial"
cat >"$work/sources.list" <<END
deb [signed-by=$keyring] http://deb.debian.org/debian bookworm main
deb [signed-by=$keyring] http://deb.debian.org/debian-security bookworm-security main
END

# apt fetches signed packages into $work/debs, and leaves the machine's own lists alone.
apt() {
  (cd "$work/debs" && apt-get -qq -o "Dir::State::Lists=$lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$lists" \
    -o "Dir::Cache::Archives=$work/debs" -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- \
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un 2>/dev/null)" -o Acquire::Languages=none \
    -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false -o Acquire::Retries=3 "$@")
}
export http_proxy=${http_proxy:-${HTTP_PROXY:-}}
apt update --error-on=any

# unpack DIR [NAME...] unpacks the named packages, or all that were fetched.
unpack() {
  local -r into=$1
  local name deb
  (($# > 1)) || set -- "$into" '*'
  mkdir -p "$into"
  for name in "${@:2}"; do
    # shellcheck disable=SC2231 # the name may be a pattern
    for deb in "$work"/debs/${name}_*.deb; do
      dpkg-deb --fsys-tarfile "$deb" | tar -x --no-same-owner --exclude='./usr/share/'{doc,man,locale} --exclude={gconv,bitcode} -C "$into"
    done
  done
}

# save TAG CONFIG writes what "docker save" would.
save() {
  local -ra tar=(tar --create --sort=name --mtime=@0 --numeric-owner "--owner=0" "--group=0")
  mkdir -p -m 1777 "$root/tmp"
  "${tar[@]}" --mode=u+rw,go+rX -f "$work/layer.tar" -C "$root" .
  cat >"$work/config.json" <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux", "config": $2,
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum "$work/layer.tar" | cut -d' ' -f1)"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  "${tar[@]}" -f "$image" -C "$work" manifest.json config.json layer.tar
}
