// Package enclosure runs a copy of this program, detached, in Linux namespaces and cgroups of its own.
// Whatever runs inside sees a private network, /run, /var/lib and /var/log, and dies with the enclosure's
// PID 1, which takes its mounts and network along. If it is killed, cgroups remain for Stop to remove.
package enclosure
