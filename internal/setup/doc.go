// Package setup groups what a person needs before the first run: checking the machine, writing a first project file,
// and finding a key to sign reviews. Only the command line imports it.
package setup
