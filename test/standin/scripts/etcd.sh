# Debian's etcd, which is 3.4, and a shell.
source "$(dirname "$0")/debian.sh"

apt download etcd-server libc6 busybox-static
unpack "$root"
ln -s busybox "$root/bin/sh"
save registry.k8s.io/etcd:3.5.15-0 '{"Env": ["PATH=/usr/bin:/bin"]}'
