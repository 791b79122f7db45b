package evidence

import "github.com/shakedown/shakedown/internal/model/field"

// A shorter list is written whole, which is easier to read.
const longList = 32

// A Splice is one part of a list: Copy items of its last value, beginning with item From, and then new ones.
type Splice struct {
	From int           `json:"from,omitempty"`
	Copy int           `json:"copy,omitempty"`
	Add  []field.Value `json:"add,omitempty"`
}

// edit makes one long list from another, wherever items were added, removed or moved. It returns nil
// where the value is better written whole.
func edit(old, now field.Value) []Splice {
	from, _ := old.Items()
	to, _ := now.Items()
	if len(from) < longList || len(to) < longList {
		return nil
	}
	places := make(map[string]int, len(from))
	for i := len(from) - 1; i >= 0; i-- {
		places[from[i].Text()] = i
	}
	splices := []Splice{{}}
	for _, item := range to {
		last := &splices[len(splices)-1]
		next := last.From + last.Copy
		if len(last.Add) == 0 && next < len(from) && from[next].Equal(item) {
			last.Copy++
		} else if place, found := places[item.Text()]; found && from[place].Equal(item) {
			splices = append(splices, Splice{From: place, Copy: 1})
		} else {
			last.Add = append(last.Add, item)
		}
	}
	if len(splices) > len(to)/2 {
		return nil
	}
	return splices
}

// splice undoes edit. A fixture is a file that anyone may write, so a list cannot outgrow a record's bound.
func splice(old field.Value, splices []Splice) field.Value {
	from, _ := old.Items()
	var items []field.Value
	for _, s := range splices {
		first := min(max(s.From, 0), len(from))
		count := max(0, min(s.Copy, len(from)-first, MaxRecordBytes/8-len(items)))
		items = append(append(items, from[first:first+count]...), s.Add...)
	}
	return field.ListOf(items)
}
