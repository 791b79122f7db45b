# Debian's Redis, and a shell.
source "$(dirname "$0")/debian.sh"

apt install --download-only --no-install-recommends redis-tools dash
unpack "$root"
ln -s redis-check-rdb "$root/usr/bin/redis-server" # one program, which goes by its name
save redis:7 '{"User": "999:999", "Cmd": ["redis-server", "--protected-mode", "no"], "WorkingDir": "/data", "Env": ["PATH=/usr/bin:/bin"]}'
