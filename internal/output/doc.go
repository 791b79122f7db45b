// Package output groups the ways in which a run is shown: reports, terminal progress, GitHub statuses, Telegram
// messages and telemetry. Its packages present verdicts and never make one.
package output
