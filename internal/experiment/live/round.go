package live

import (
	"context"
	"maps"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A question gives the fields that it could get.
type question func(context.Context) field.Set

// askAll returns once every question has been answered. So that a slow one cannot blind the others, those
// are asked again at every interval meanwhile, and their answers go to partial.
func askAll(ctx context.Context, questions []question, interval time.Duration, partial func(field.Set) error) (field.Set, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		question int
		fields   field.Set
	}
	answers := make(chan answer, len(questions))
	ask := func(i int) { go func() { answers <- answer{i, questions[i](ctx)} }() }
	for i := range questions {
		ask(i)
	}
	latest, fresh := map[int]field.Set{}, map[int]field.Set{}
	for tick := time.Tick(interval); len(latest) < len(questions); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case a := <-answers:
			latest[a.question], fresh[a.question] = a.fields, a.fields
		case <-tick:
			if err := partial(merge(fresh)); err != nil {
				return nil, err
			}
			for i := range fresh {
				ask(i)
			}
			clear(fresh)
		}
	}
	return merge(latest), nil
}

func merge(answers map[int]field.Set) field.Set {
	all := field.Set{}
	for _, fields := range answers {
		maps.Copy(all, fields)
	}
	return all
}
