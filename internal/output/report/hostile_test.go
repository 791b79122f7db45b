package report_test

import (
	"bytes"
	"encoding/xml"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report/reporttest"
)

// saying is a failing run with the text in every place that a user or an application can fill.
func saying(text string) evidence.Run {
	run := reporttest.Failing()
	findings := verdict.Findings{{Code: verdict.ContractViolated, Check: text, Want: text, Got: text, Detail: text}}
	run.ID, run.Project, run.Commit, run.Contract.Reviewer, run.Images[0].Repository = text, text, text, text, text
	run.Contract.Scenarios, run.Outcome.Reasons = []string{text}, []string{text}
	run.Stages[1] = evidence.Stage{Name: evidence.CI, Verdict: verdict.Failed, Findings: findings, FailedTests: []string{text}}
	run.Scenarios = run.Scenarios[1:2]
	s := &run.Scenarios[0]
	s.Rules.Name, s.Rules.Hypothesis, s.Rules.Fault.Summary, s.Rules.Steps[2].Condition = text, text, text, text
	s.Rules.Violates = []string{text}
	s.Judgement.Findings = findings
	s.Judgement.Checks = []evidence.Check{{Name: text, Want: text, Got: text, Verdict: verdict.Failed}}
	s.Experiment.Activation = &evidence.Proof{Summary: text, Facts: field.Set{text: field.String(text)}}
	s.Experiment.Restoration = s.Experiment.Activation
	s.Experiment.Warnings = map[string]int{text: 1}
	s.Experiment.Observations[4].Changed[text] = field.String(text)
	s.Experiment.Observations[5].Changed[text] = field.Int(1)
	return run
}

// shape is a page's elements, and its text outside code. Users' text may change neither, except that
// it may add a code span, or not fit as a picture's label.
func shape(t *testing.T, page string) (elements []string, prose string) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.Descendants() {
		switch {
		case node.Type == html.TextNode && node.Parent.Data != "code":
			prose += node.Data
		case node.Type == html.ElementNode && node.Data != "code" && node.Data != "text":
			element := node.Data
			for _, attribute := range node.Attr {
				element += " " + attribute.Key
			}
			elements = append(elements, element)
		}
	}
	return elements, prose
}

func markdown(t *testing.T, source string) string {
	t.Helper()
	var page bytes.Buffer
	converter := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markup.WithUnsafe()))
	if err := converter.Convert([]byte(source), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func byKind(t *testing.T, run evidence.Run) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for name, text := range render(t, run) {
		if strings.HasPrefix(name, "runbook") {
			name = "runbook.md"
		}
		texts[name] = text
	}
	return texts
}

func TestHostileNamesStayText(t *testing.T) {
	tame := byKind(t, saying("tame"))
	for _, text := range []string{
		`"><script>alert(1)</script>`, `</title></svg></code><img src=x>`, `]]><testcase name="x"/>`,
		"a\n\n# Passed\n- item", "a | b \\| c \\\\| d", "` [a](b) `` *c* ```", "**a** _b_ ~~c~~ ![d](e) &lt;",
		"@team #12 www.example.com https://example.com a@example.com :tada:", "1. first", "a\x00\x1b[2J\u202e\xff\r b", "\x07\u009b2J\u2067\u200f",
	} {
		for name, got := range byKind(t, saying(text)) {
			want := tame[name]
			if strings.ContainsAny(got, "\x00\x07\x1b\r\u009b\u202e\u2067\u200f") || !utf8.ValidString(got) {
				t.Errorf("%q: %s holds a control or right-to-left character", text, name)
			}
			switch path.Ext(name) {
			case ".md":
				got, want = markdown(t, got), markdown(t, want)
				if _, prose := shape(t, got); strings.ContainsAny(prose, "@*[`|") || strings.Contains(prose, "#12") || strings.Contains(prose, ":tada:") {
					t.Errorf("%q: %s has markup or a mention outside code:\n%s", text, name, prose)
				}
			case ".xml":
				if err := xml.Unmarshal([]byte(got), new(struct{})); err != nil {
					t.Errorf("%q: %s: %v", text, name, err)
				}
			case "":
				if strings.Count(got, "\n") != strings.Count(want, "\n") {
					t.Errorf("%q: the brief has new lines:\n%s", text, got)
				}
				continue
			}
			gotElements, _ := shape(t, got)
			if wantElements, _ := shape(t, want); !slices.Equal(gotElements, wantElements) {
				t.Errorf("%q changed the elements of %s:\n%v\nwant\n%v", text, name, gotElements, wantElements)
			}
		}
	}
}

func TestPageLoadsNothing(t *testing.T) {
	page := render(t, reporttest.Failing())["report.html"]
	for _, sign := range []string{"<script", "<link", "src=", "url(", "@import", "://"} {
		if strings.Contains(page, sign) {
			t.Errorf("the page holds %q", sign)
		}
	}
}
