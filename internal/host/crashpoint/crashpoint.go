//go:build !torture

// Package crashpoint marks the places at which the torture tests kill or hold the worker.
package crashpoint

// At does nothing outside a build with the torture tag.
func At(_, _ string) {}
