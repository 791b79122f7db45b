package provision

import (
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/cluster"
)

func TestOnlyImagesThatNobodyWantsAreEvicted(t *testing.T) {
	by := func(run, project, images string) loaded {
		l := loaded{Run: run, Project: project}
		for reference := range strings.FieldsSeq(images) {
			l.Images = append(l.Images, cluster.Image{Reference: reference})
		}
		return l
	}
	all := []loaded{by("kept", "shop", "shop:1 db"), by("a", "old", "old:1 cache"), by("b", "shop", "shop:2 db"), by("c", "till", "till:1"), by("d", "shop", "shop:3 db")}
	for projects, want := range map[int]string{0: "cache old:1 shop:2 shop:3 till:1", 2: "cache old:1 shop:2", 3: "shop:2"} {
		_, going, _ := divide(all, projects, func(run string) bool { return run != "kept" })
		var got []string
		for _, image := range going {
			got = append(got, image.Reference)
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("with %d projects: want %s evicted, got %v", projects, want, got)
		}
	}
}
