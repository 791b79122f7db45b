// Package run groups the work of one run on a worker. The workflows decide the order of its stages.
//
//   - store keeps the run's state on disk.
//   - commit checks the commit out, admits it, runs its CI, builds its images and resolves its scenarios.
//   - provision gives the run a cluster and namespaces, and takes them away.
//   - staging runs the deploy and e2e stages.
//   - experiments opens an experiment for each resolved scenario that it is handed.
//   - trials keeps a search, and turns what it plans into scenarios.
//   - attest signs the evidence.
//   - recovery cleans up from the journals alone.
//   - runner joins these parts.
package run
