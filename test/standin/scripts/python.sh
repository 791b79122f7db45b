# Debian's Python and pip. It has the Redis client already, so that `pip install` needs no network.
source "$(dirname "$0")/debian.sh"

apt install --download-only --no-install-recommends python3-pip python3-redis dash
unpack "$root"
rm "$root"/usr/lib/python3.11/EXTERNALLY-MANAGED
echo root:x:0:0::/root:/bin/sh >"$root/etc/passwd"
# Otherwise every pod compiles the libraries as it starts.
find "$root" -name '*.py' -exec touch -h -d @0 {} +
env -i "$root/lib/$triplet"/ld-linux*.so.* --library-path "$root/lib/$triplet:$root/usr/lib/$triplet" "$root/usr/bin/python3.11" -c \
  "import sys; sys.path += ['$root/usr/lib/python3/dist-packages']; import redis, hmac, signal, http.server, http.cookies, uuid, encodings.idna"
save python:3.11-slim '{"Env": ["PATH=/usr/bin:/bin"]}'
