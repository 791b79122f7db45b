// Package cgroup2 runs the native provider on cgroup v2, in an emulated machine, whatever the host's kernel has.
package cgroup2
