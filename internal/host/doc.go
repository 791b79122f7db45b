// Package host groups what touches this machine: the home directory and its settings, files, locks, sockets, background
// processes and downloaded programs. Its packages know nothing of clusters or experiments.
package host
