// Package candidate groups the steps from a commit to something deployable: checking it out, loading its project,
// rendering its manifests, building its images, and running its commands in a sandbox. None of them needs a cluster.
package candidate
