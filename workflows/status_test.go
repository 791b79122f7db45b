package workflows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestTheDetailsListOnlyWhatHasNotPassed(t *testing.T) {
	var p progress
	p.add(ended(evidence.CI, "", verdict.Passed, verdict.Finding{}))
	p.add(began(evidence.Chaos, ""))
	p.add(began(evidence.Chaos, "broken"))
	p.add(began(evidence.Chaos, "slow"))
	p.add(ended(evidence.Chaos, "broken", verdict.Failed, verdict.Finding{}))
	for n := range 1000 {
		p.add(began(evidence.Chaos, fmt.Sprint(n)))
		p.add(ended(evidence.Chaos, fmt.Sprint(n), verdict.Passed, verdict.Finding{}))
	}
	_, list, _ := strings.Cut(p.details(), "\n\n")
	if want := "- **ci:** passed \n- **chaos:** started \n- **chaos slow:** started \n- **chaos broken:** failed \n"; list != want {
		t.Errorf("got %q", list)
	}
}
