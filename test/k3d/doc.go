// Package k3d takes the examples through the k3d provider, on a real Docker engine.
package k3d
