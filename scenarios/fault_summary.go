package scenarios

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Summary describes the fault in a few words. Evidence and fixtures store it.
func (f Fault) Summary() string {
	switch {
	case f.Down:
		return f.Place() + " down"
	case f.Toxic != nil:
		var attributes []string
		for _, name := range names(f.Toxic.Attributes) {
			attributes = append(attributes, fmt.Sprintf("%s %d", name, f.Toxic.Attributes[name]))
		}
		return fmt.Sprintf("%s (%s) %s on %s", f.Toxic.Type, strings.Join(attributes, ", "), f.Toxic.Stream, f.Place())
	case f.Kind == HTTP, f.Kind == Callbacks, f.Kind == DNS:
		return fmt.Sprintf("%s (%s) on %s", f.Kind, strings.Join(f.effects(), ", "), f.Place())
	case f.Kind == Partition:
		return fmt.Sprintf("partition (%s) of %s from %s", f.Direction, f.Target, strings.Join(f.From, ", "))
	case f.Revision() != "":
		return fmt.Sprintf("upgrade of %s from %s", f.Target, f.Revision())
	case f.Limit > 0:
		return fmt.Sprintf("cpu of %s cut to %s", f.Target, f.Limit)
	case f.ScaledTo() > 0:
		return fmt.Sprintf("%s of %s to %d", f.Kind, f.Target, f.ScaledTo())
	case f.Target.Name != "":
		return fmt.Sprintf("%s of %s", f.Kind, f.Target)
	}
	return string(f.Kind)
}

// Place names where a fault meets traffic.
func (f Fault) Place() string {
	switch {
	case f.Witness != "":
		return "witness " + f.Witness
	case f.Target.Name != "":
		return f.Target.String()
	case f.HeldOnly:
		return "one connection of link " + f.LinkName()
	}
	return "link " + f.LinkName()
}

// LinkName gives the links' names, or else the two ends.
func (f Fault) LinkName() string {
	if len(f.Link) > 0 {
		return strings.Join(f.Link, " and ")
	}
	return fmt.Sprintf("from %s to %s", strings.Join(f.From, ", "), f.To)
}

// effects lists what the fault does to each call, callback or lookup, in the order in which that happens.
func (f Fault) effects() (all []string) {
	add := func(applies bool, phrase string) {
		if applies {
			all = append(all, phrase)
		}
	}
	respond := cmp.Or(f.Respond, new(FaultResponse))
	add(f.Forward, "forward")
	add(f.Delay > 0, "delay "+f.Delay.String())
	add(f.Respond != nil, "respond "+cmp.Or(respond.GRPCStatus, strconv.Itoa(respond.Status)))
	add(f.Drop, "drop")
	add(f.Reverse, "reverse")
	add(f.Copies > 0, fmt.Sprintf("%d copies", f.Copies))
	add(f.Hang, "hang")
	add(f.Kind == DNS && !f.Hang, "fail")
	add(f.Times == 1, "once")
	add(f.Times > 1, fmt.Sprintf("%d times", f.Times))
	return all
}
