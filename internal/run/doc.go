// Package run groups the work of one run on a worker. The runner carries out each stage, from checkout to teardown, and
// the store keeps the run's state on disk. The workflows decide the order of the stages.
package run
