# Runs container.sh as a runtime runs a privileged container: with namespaces of its own, in a cgroup that delegates nothing.
set -eu
. /mnt/env
# The rig uses these inside pods' networks.
modprobe -a nf_tables nf_conntrack nf_nat nft_chain_nat nft_redir nft_ct nft_compat nft_queue nfnetlink_queue xt_NFQUEUE \
	nft_reject nft_reject_inet nft_reject_ipv4 nft_reject_ipv6
# This is Ubuntu's limit.
echo 128 >/proc/sys/fs/inotify/max_user_instances

echo +cpu +cpuset +io +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/container
# The first unshare stays outside the cgroup, as a runtime does. The container could not move a process that it cannot see.
unshare --pid --fork --mount-proc sh -c 'echo 0 >/sys/fs/cgroup/container/cgroup.procs && exec unshare --cgroup sh /mnt/container.sh' || true
/busybox poweroff -f
