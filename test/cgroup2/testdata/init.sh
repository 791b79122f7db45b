#!/bin/busybox sh
# The guest's first process. The root becomes the host's files under a writable layer, and /mnt is shared with the test.
set -eu
export PATH=/bin
/bin/busybox mkdir -p /proc /host /layer /new
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
modprobe -a virtio_pci 9pnet_virtio 9p overlay
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro host /host
mount -t tmpfs -o mode=755 tmpfs /layer
mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work overlay /new
mkdir -p /new/mnt /new/lib/modules
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 shared /new/mnt
. /new/mnt/env

# With these two, the kernel loads modules on demand.
mount --bind "/host$MODULES" /new/lib/modules
cp /bin/busybox /new/busybox
ln -sf /busybox /new/sbin/modprobe

mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 -o nsdelegate cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mkdir -p /new/dev/pts /new/dev/shm
ln -s /proc/self/fd /new/dev/fd
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/dev/shm
mount -t tmpfs -o mode=755 tmpfs /new/run
ip link set lo up
exec switch_root /new /bin/sh /mnt/machine.sh
