package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Time       string          `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit renders junit.xml: one case for whether the run qualifies, and one for each stage and each of the contract's
// scenarios. Every case that did not pass is marked as a failure, an error or skipped.
func JUnit(run evidence.Run) ([]byte, error) {
	suite := junitSuite{
		Name: redact.Line("shakedown " + run.Project),
		Time: seconds(between(run.Started, run.Ended)),
		Properties: []junitProperty{
			{"run", run.ID}, {"commit", run.Commit}, {"source", string(run.Source)},
			{"verdict", run.Outcome.Verdict.String()}, {"qualifies", fmt.Sprint(qualifies(run))},
		},
	}
	for _, c := range caveats(run) {
		suite.Properties = append(suite.Properties, junitProperty{c.Name, c.Meaning})
	}
	suite.add("run", "qualifies", overall(run), 0, junitNote{Headline(run), lines(whyNot(run))})
	for _, s := range stages(run) {
		suite.add("stages", string(s.Name), s.Status, between(s.Started, s.Ended), note(s.Status, s.Findings, s.FailedTests...))
	}
	for _, e := range entries(run) {
		var took time.Duration
		if e.Experiment != nil {
			took = end(*e.Experiment).Std()
		}
		suite.add("scenarios", e.Rules.Name, e.Status, took, note(e.Status, e.Judgement.Findings, e.Rules.Hypothesis))
	}
	body, err := xml.MarshalIndent(junitFile{junitCounts: suite.junitCounts, Suite: suite}, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("render junit.xml: %w", err)
	}
	return fmt.Appendf(nil, "%s%s\n", xml.Header, redact.Printable(string(body))), nil
}

func (s *junitSuite) add(class, name string, result status, took time.Duration, why junitNote) {
	c := junitCase{Class: "shakedown." + class, Name: redact.Line(name), Time: seconds(took)}
	switch result {
	case passed:
	case failed:
		c.Failure = &why
		s.Failures++
	case notRun, notChosen:
		c.Skipped = &why
		s.Skipped++
	default:
		c.Error = &why
		s.Errors++
	}
	s.Tests++
	s.Cases = append(s.Cases, c)
}

func note(result status, findings verdict.Findings, context ...string) junitNote {
	var message string
	var text []string
	for _, g := range byCode(findings) {
		for _, f := range g.Findings {
			message = cmp.Or(message, result.String()+": "+f.Error())
			text = append(text, f.Error())
		}
		text = append(text, g.Code.NextStep())
	}
	return junitNote{redact.Line(cmp.Or(message, result.String())), lines(append(text, context...))}
}

func lines(texts []string) string {
	var d document
	for _, text := range texts {
		d.linef("%s", redact.Line(text))
	}
	return strings.TrimSpace(d.String())
}

func between(start, end time.Time) time.Duration {
	if start.IsZero() || end.Before(start) {
		return 0
	}
	return end.Sub(start)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
