package evidence

import "github.com/shakedown/shakedown/internal/model/field"

// longList is the length from which a list is stored as splices. A shorter one is easier to read whole.
const longList = 32

// A Splice is one part of a list: Copy items of its previous value, starting at index From, followed by the items in Add.
type Splice struct {
	From int           `json:"from,omitempty"`
	Copy int           `json:"copy,omitempty"`
	Add  []field.Value `json:"add,omitempty"`
}

// edit returns the splices that turn one long list into another, or nil if the new value is better stored whole.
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

// splice applies the result of edit. Anyone can write a fixture, so the length of the result is limited.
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
