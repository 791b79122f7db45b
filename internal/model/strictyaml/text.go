package strictyaml

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

// Text returns a file as UTF-8, with no byte-order mark and with Unix line endings. Any other encoding is a problem.
func Text(file string, raw []byte) ([]byte, Problems) {
	if encoding := foreignEncoding(raw); encoding != "" {
		return nil, Fail(file, 1, "the file is encoded as %s; save it as UTF-8", encoding)
	}
	text := bytes.TrimPrefix(raw, []byte("\xef\xbb\xbf"))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, Fail(file, number, "the file is not UTF-8 (it may be Latin-1 or Windows-1252); save it as UTF-8")
		}
		if i := bytes.IndexFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }); i >= 0 {
			return nil, Fail(file, number, "the line holds the control character %U; remove it", line[i])
		}
		if bytes.HasPrefix(line, []byte("\u00a0")) {
			return nil, Fail(file, number, "the line is indented with a no-break space (U+00A0); indent with plain spaces")
		}
		if bytes.HasPrefix(line, []byte("<<<<<<< ")) {
			return nil, Fail(file, number, "the file holds a merge conflict; resolve it")
		}
	}
	return text, nil
}

// SafeText is Text for a file that another YAML library will decode. It also applies CheckAliases.
func SafeText(file string, raw []byte) ([]byte, Problems) {
	text, problems := Text(file, raw)
	if problems = append(problems, CheckAliases(file, text)...); problems != nil {
		return nil, problems
	}
	return text, nil
}

func foreignEncoding(raw []byte) string {
	switch {
	case bytes.HasPrefix(raw, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(raw, []byte("\x00\x00\xfe\xff")):
		return "UTF-32"
	case bytes.HasPrefix(raw, []byte("\xff\xfe")), bytes.HasPrefix(raw, []byte("\xfe\xff")):
		return "UTF-16"
	case len(raw) >= 4 && (raw[0] == 0) != (raw[1] == 0) && (raw[0] == 0) == (raw[2] == 0):
		return "UTF-16"
	}
	return ""
}

var commonMistakes = []struct {
	form    *regexp.Regexp
	message string
}{
	{regexp.MustCompile("^```"), "this is a Markdown fence; remove it"},
	{regexp.MustCompile(`^ *\t`), "the line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`(^ *|:)\x{a0}`), "the line holds a no-break space (U+00A0); use a plain space"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "comments begin with #; write this one so, or remove it"},
}

// Syntax turns a parser's error into a problem. Parsers often blame a neighbouring line and do not mention invisible
// characters, so it first looks for common mistakes around that line.
func Syntax(file string, text []byte, line int, cause string) Problems {
	lines := bytes.Split(text, []byte("\n"))
	for _, number := range []int{line, line - 1, line + 1} {
		for _, m := range commonMistakes {
			if number >= 1 && number <= len(lines) && m.form.Match(lines[number-1]) {
				return Fail(file, number, "not valid YAML or JSON: %s", m.message)
			}
		}
	}
	return Fail(file, line, "not valid YAML or JSON: %s; check the indentation, and put quotes around a value that holds any of : # { } [ ] , or begins with & * ! | > %% @", cause)
}
