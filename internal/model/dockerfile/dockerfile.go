// Package dockerfile reads as much of a Dockerfile as it takes to know what the file builds, and from what.
package dockerfile

import (
	"regexp"
	"slices"
	"strings"
)

// A File is a Dockerfile's stages, in order.
type File []Stage

// A Stage begins at a FROM.
type Stage struct {
	// Name is in lower case, and may be empty. Base is an image, or an earlier stage.
	Name, Base string
	// Copies lists what it takes from the build's context.
	Copies  []string
	exposed []string
}

var continuation = regexp.MustCompile(`\\[ \t]*\r?\n`)

// Parse skips what it does not understand. It expands no variable.
func Parse(text []byte) (file File) {
	for line := range strings.Lines(continuation.ReplaceAllString(strings.TrimPrefix(string(text), "\ufeff"), " ")) {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return strings.HasPrefix(word, "--") })
		if len(words) < 2 {
			continue
		}
		switch instruction := strings.ToUpper(words[0]); {
		case instruction == "FROM" && len(words) == 2:
			file = append(file, Stage{Base: words[1]})
		case instruction == "FROM" && len(words) == 4 && strings.EqualFold(words[2], "as"):
			file = append(file, Stage{Base: words[1], Name: strings.ToLower(words[3])})
		case len(file) == 0:
		case instruction == "EXPOSE":
			file[len(file)-1].exposed = append(file[len(file)-1].exposed, words[1:]...)
		case (instruction == "COPY" || instruction == "ADD") && !strings.Contains(line, "--from="):
			file[len(file)-1].Copies = append(file[len(file)-1].Copies, words[1:len(words)-1]...)
		}
	}
	return file
}

// Exposed lists the ports of a target, which is the last stage if it is empty, with those that it inherits.
func (f File) Exposed(target string) []string {
	for i, stage := range slices.Backward(f) {
		if target == "" || stage.Name == strings.ToLower(target) {
			return slices.Concat(stage.exposed, f[:i].Exposed(stage.Base))
		}
	}
	return nil
}

// Bases lists the images that the stages are built on.
func (f File) Bases() (images []string) {
	for i, stage := range f {
		isStage := slices.ContainsFunc(f[:i], func(earlier Stage) bool { return earlier.Name == strings.ToLower(stage.Base) })
		if !isStage && stage.Base != "scratch" && !slices.Contains(images, stage.Base) {
			images = append(images, stage.Base)
		}
	}
	return images
}

// Rebase puts one image in the place of another, wherever a stage is built on it.
func Rebase(text []byte, old, image string) []byte {
	from := regexp.MustCompile(`(?im)^(\x{feff}?[ \t]*FROM\s+(?:--\S+\s+)*)` + regexp.QuoteMeta(old) + `(\s|$)`)
	return from.ReplaceAll(text, []byte("${1}"+image+"${2}"))
}
