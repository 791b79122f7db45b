// Package bare runs the README's commands and the CI templates in a new Debian root, which has only Go, git and make.
package bare
