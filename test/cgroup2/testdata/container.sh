# Uses shakedown as a CI job would, and leaves what it saw in /mnt.
set -eu
umount /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
cat /sys/fs/cgroup/cgroup.subtree_control >/mnt/delegated-before

cp "$PROGRAM" /run/shakedown
cp -r "$PROJECT" /run/project
export SHAKEDOWN_HOME=/run/home

/run/shakedown doctor --provider native --json >/mnt/doctor.json || true
if /run/shakedown up --provider native; then
	/run/shakedown run /run/project --draft --parallel 1 --json --out /mnt/out >/mnt/summary.json ||
		tail -n 40 "$SHAKEDOWN_HOME"/runs/*/logs/* "$SHAKEDOWN_HOME"/clusters/native/*/log/node/containerd.log || true
fi

cgroups() { find /sys/fs/cgroup -maxdepth 1 -name 'shakedown-*'; }
cgroups >/mnt/cgroups-before
rm -rf "$SHAKEDOWN_HOME" || true
for _ in $(seq 60); do
	[ -z "$(cgroups)" ] || sleep 1
done
cgroups >/mnt/cgroups-after
