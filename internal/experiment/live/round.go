package live

import (
	"context"
	"maps"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A query returns the fields that it could read.
type query func(context.Context) field.Set

// askAll returns once every query has been answered. While it waits for a slow one, it repeats the others at
// every interval and passes their answers to partial, so that their fields do not go unobserved.
func askAll(ctx context.Context, queries []query, interval time.Duration, partial func(field.Set) error) (field.Set, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		query  int
		fields field.Set
	}
	answers := make(chan answer, len(queries))
	ask := func(i int) { go func() { answers <- answer{i, queries[i](ctx)} }() }
	for i := range queries {
		ask(i)
	}
	latest, fresh := map[int]field.Set{}, map[int]field.Set{}
	for tick := time.Tick(interval); len(latest) < len(queries); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case a := <-answers:
			latest[a.query], fresh[a.query] = a.fields, a.fields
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
