package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/store"
)

var (
	fence   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	span    = regexp.MustCompile("`[^`]+`")
	link    = regexp.MustCompile(`\]\(([^)\s]+)|(?:src|href|srcset)="([^"]+)"`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	// A command begins a line or a span, or follows a prompt, a variable, a path or another command.
	commandLine = regexp.MustCompile("(?m)(?:^\\s*|[`($&;:] ?|=\\S* |bin/|sudo |- )shakedown +([^`\n;&)#<>]*)")
	quoted      = regexp.MustCompile(`"[^"]*"?|'[^']*'?`)
)

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md", "examples/*/runbooks/*.md"} {
		paths, _ := filepath.Glob(filepath.Join("..", "..", pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	if len(texts) == 0 {
		t.Fatal("there is no manual")
	}
	return texts
}

// anchors are those that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksInTheManualResolve(t *testing.T) {
	all := pages(t)
	for path, page := range all {
		for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(fence.ReplaceAllString(page, ""), ""), -1) {
			target := match[1] + match[2]
			if strings.Contains(target, ":") {
				continue
			}
			file, anchor, _ := strings.Cut(target, "#")
			if file = filepath.Join(filepath.Dir(path), file); target[0] == '#' {
				file = path
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %s does not exist", path, target)
			} else if anchor != "" && !slices.Contains(anchors(all[file]), anchor) {
				t.Errorf("%s: %s names no heading", path, target)
			}
		}
	}
}

// misuse says what is wrong with the words that follow "shakedown".
func misuse(line string) error {
	line, _, _ = strings.Cut(quoted.ReplaceAllString(line, "text"), " | ")
	words := strings.Fields(strings.NewReplacer("[", " ", "]", " ", "...", "").Replace(line))
	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	cmd := root
	// A word in capitals stands for any command.
	if len(words) > 0 && words[0] != strings.ToUpper(words[0]) && words[0][0] != '-' {
		var err error
		if cmd, _, err = root.Find(words[:1]); err != nil {
			return err
		}
	}
	cmd.InitDefaultHelpFlag()
	var errs []error
	for _, word := range words {
		if word == "--" {
			break
		}
		name, _, _ := strings.Cut(word, "=")
		if long, ok := strings.CutPrefix(name, "--"); ok && cmd.Flag(long) == nil {
			errs = append(errs, fmt.Errorf("%s has no flag %s", cmd.CommandPath(), name))
		}
	}
	return errors.Join(errs...)
}

func misuses(code string) (checked int, errs []error) {
	for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(code, "\\\n", " "), -1) {
		if checked++; misuse(match[1]) != nil {
			errs = append(errs, fmt.Errorf("shakedown %s: %w", match[1], misuse(match[1])))
		}
	}
	return checked, errs
}

func TestCommandsInTheManualExist(t *testing.T) {
	if _, errs := misuses("$ shakedown rnu\nA=b shakedown run --draft \\\n --darft && bin/shakedown up --out x"); len(errs) != 3 {
		t.Fatalf("want three mistakes found, got %v", errs)
	}
	for path, page := range pages(t) {
		spans := span.FindAllString(fence.ReplaceAllString(page, ""), -1)
		for _, code := range append(fence.FindAllString(page, -1), strings.ReplaceAll(strings.Join(spans, " "), "\n", " ")) {
			if _, errs := misuses(code); len(errs) > 0 {
				t.Errorf("%s: %v", path, errors.Join(errs...))
			}
		}
	}
}

func TestEveryCommandHasAnExampleThatIsRight(t *testing.T) {
	root := rootCommand()
	for _, cmd := range append(root.Commands(), root) {
		if checked, errs := misuses(cmd.Example); !cmd.Hidden && (checked == 0 || len(errs) > 0) {
			t.Errorf("%s: want a good example, got %d commands and %v", cmd.Name(), checked, errs)
		}
	}
}

func TestCompletion(t *testing.T) {
	l := newLaptop(t)
	machine := store.Store{Home: home.Home{Dir: os.Getenv(home.Variable)}}
	if err := machine.Claim(store.Claim{Run: "shop-1a2b3c4"}); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"doctor\t":          {"__complete", "do"},
		"native\n":          {"__complete", "run", "--provider", ""},
		"baseline\n":        {"__complete", "run", l.root, "--scenario", ""},
		"shop-1a2b3c4\n":    {"__complete", "logs", ""},
		"#compdef":          {"completion", "zsh"},
		"shakedown version": {"--version"},
	} {
		var out bytes.Buffer
		if code := run(t.Context(), args, nil, &out, &out); code != exitPassed || !strings.Contains(out.String(), want) {
			t.Errorf("%v: want %q, got exit %d:\n%s", args, want, code, &out)
		}
	}
}
