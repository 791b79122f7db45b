# Debian's PostgreSQL, with a database for the user courier.
source "$(dirname "$0")/debian.sh"

declare -r packages=$work/packages library_path=$work/packages/usr/lib/$triplet:$work/packages/lib/$triplet
declare -r bin=usr/lib/postgresql/15/bin share=usr/share/postgresql/15
declare -ri uid=999

# What the server and initdb link to. Asking apt for the dependencies would bring Perl and LLVM as well.
declare -ra libraries=(
  libaudit1 libcap-ng0 libcap2 libcom-err2 libffi8 libgcc-s1 libgcrypt20 libgmp10 libgnutls30 libgpg-error0
  libgssapi-krb5-2 libhogweed6 libicu72 libidn2-0 libk5crypto3 libkeyutils1 libkrb5-3 libkrb5support0
  libldap-2.5-0 liblz4-1 liblzma5 libnettle8 libp11-kit0 libpam0g libpq5 libsasl2-2 libssl3 libstdc++6
  libsystemd0 libtasn1-6 libunistring2 libxml2 libzstd1 zlib1g
)

# initialise makes the database now, so that a pod has only to copy it. PostgreSQL insists on an ordinary user
# with a name, which a build may not be, so it runs as fakeroot's "nobody".
initialise() {
  local -r data=$root/usr/share/postgresql/seed
  # shellcheck disable=SC2016 # the inner shell expands its arguments
  LD_LIBRARY_PATH=$library_path TZ=GMT "$packages/usr/bin/fakeroot-sysv" \
    --lib "$packages/usr/lib/$triplet/libfakeroot/libfakeroot-sysv.so" --faked "$packages/usr/bin/faked-sysv" -- \
    bash -euc '
      mkdir "$2" && chown 65534 "$2"
      export FAKEROOTUID=65534 FAKEROOTEUID=65534
      "$1/initdb" -D "$2" --username=courier --encoding=UTF8 --no-locale --wal-segsize=1 --no-sync --auth=reject
      "$1/postgres" --single -D "$2" -F -c exit_on_error=on -c log_checkpoints=off postgres <"$3"
    ' - "$packages/$bin" "$data" "$here/postgres/seed.sql" >/dev/null
  cp "$here/postgres/postgresql.conf" "$here/postgres/pg_hba.conf" "$data"
}

# assemble keeps the server, the libraries that it loads, and a shell for the entrypoint.
assemble() {
  mkdir -p "$root"/{bin,etc,lib,"$bin","$share","${bin%bin}lib"}
  cp "$packages/$bin/postgres" "$root/$bin"
  cp -r "$packages/$share/timezonesets" "$root/$share"
  cp "$packages/bin/busybox" "$here/postgres/entrypoint.sh" "$root/bin"
  ln -s busybox "$root/bin/sh"
  chmod +x "$root/bin/entrypoint.sh"
  echo "postgres:x:$uid:$uid::/var/lib/postgresql:/bin/sh" >"$root/etc/passwd"

  local -r libc=$work/libc/lib/$triplet
  local name arrow path
  "$libc"/ld-linux*.so.* --inhibit-cache --library-path "$libc:$library_path" --list "$root/$bin/postgres" >"$work/loaded"
  while read -r name arrow path _; do
    [[ $arrow == "=>" ]] || continue
    [[ $path == "$work"/* ]] || { echo "$name is in none of the listed packages" >&2 && exit 1; }
    [[ $name == /* ]] || name=/lib/$name
    install -D "$path" "$root$name"
  done <"$work/loaded"
}

apt download postgresql-15 busybox-static fakeroot libfakeroot libc6 "${libraries[@]}"
mkdir -p "$root/usr/share/postgresql"
unpack "$packages" postgresql-15 busybox-static fakeroot libfakeroot "${libraries[@]}"
unpack "$work/libc" libc6 # apart, because programs that run here must use this machine's C library
initialise
assemble
# SIGINT is PostgreSQL's fast shutdown: SIGTERM waits for every client.
save postgres:15 '{"User": "'$uid:$uid'", "Entrypoint": ["/bin/entrypoint.sh"], "Env": ["PATH=/'$bin':/bin"], "StopSignal": "SIGINT"}'
