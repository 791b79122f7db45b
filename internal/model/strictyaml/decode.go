package strictyaml

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Decode fills a struct by its json tags, and gives an absent key the value of its `default` tag. What
// cannot be read is recorded as a problem and left zero.
//
// A type with its own UnmarshalJSON is handed the forms that are not maps. If it is a slice, it may be
// written as its only element.
func (d *Document) Decode(target any) { d.decode(d.root, nil, reflect.ValueOf(target).Elem()) }

func (d *Document) decode(n *node, at Path, v reflect.Value) {
	if err := d.assign(n, at, v); err != nil {
		d.add(at, at, err.Error())
		d.markUnread(at)
	}
}

func (d *Document) assign(n *node, at Path, v reflect.Value) error {
	custom, isCustom := v.Addr().Interface().(json.Unmarshaler)
	text, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := v.Kind(); {
	case n.kind == nullKind && (kind == reflect.Map || kind == reflect.Slice):
		return nil
	case n.kind == nullKind && (n.text == "" || !isCustom):
		return errors.New("the value is missing; give one, or remove the key")
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.assign(n, at, v.Elem())
	case kind == reflect.Slice:
		return d.list(n, at, v, isCustom)
	case isText && len(n.items) > 1:
		return errSeveral(n)
	case isText && n.kind >= listKind:
		return fmt.Errorf("found %s; write a single value", n)
	case isText:
		return text.UnmarshalText([]byte(strings.TrimSpace(n.text)))
	case isCustom && (n.kind != mapKind || len(KeysOf(v.Type())) == 0):
		return viaJSON(n, custom)
	case isSeveral(n) && kind == reflect.Struct && d.Several[v.Type()] != "":
		return fmt.Errorf("%d are listed; %s", len(n.items), d.Several[v.Type()])
	case isSeveral(n) && kind == reflect.Struct:
		return errSeveral(n)
	case kind != reflect.Struct && kind != reflect.Map:
		return scalar(n, v)
	case n.kind != mapKind:
		return fmt.Errorf("found %s; write a map of keys and values", n)
	case kind == reflect.Map:
		d.entries(n, at, v)
	default:
		d.keys(n, at, v)
	}
	return nil
}

// isSeveral reports a list of maps, where each could be what the key takes. That is a wish, and not a slip of syntax.
func isSeveral(n *node) bool {
	return len(n.items) > 1 && !slices.ContainsFunc(n.items, func(item *node) bool { return item.kind != mapKind })
}

func errSeveral(n *node) error {
	return fmt.Errorf("%d are listed, and more than one is not supported here; keep one, without the list around it", len(n.items))
}

func viaJSON(n *node, target json.Unmarshaler) error {
	native, err := n.native()
	if err != nil {
		return err
	}
	text, err := json.Marshal(native)
	if err != nil {
		return err
	}
	return target.UnmarshalJSON(text)
}

func (d *Document) list(n *node, at Path, v reflect.Value, single bool) error {
	items := n.items
	if n.kind != listKind {
		if !single {
			return fmt.Errorf("found %s; write a list, such as [a, b]", n)
		}
		items = []*node{n}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, at.Item(i), v.Index(i))
	}
	return nil
}

func (d *Document) entries(n *node, at Path, v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range n.entries {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		err := d.assign(&node{kind: stringKind, text: e.key}, at, key)
		if err == nil && v.MapIndex(key).IsValid() {
			err = fmt.Errorf("duplicate key %q, spelt another way above; keep one of them", key)
		}
		if err != nil {
			d.add(at.To(e.key), at, err.Error())
			d.markUnread(at.To(e.key))
			continue
		}
		d.decode(e.value, at.To(e.key), value)
		v.SetMapIndex(key, value)
	}
}

func (d *Document) keys(n *node, at Path, v reflect.Value) {
	keys := KeysOf(v.Type())
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	for _, e := range n.entries {
		// Editors read $schema, and x- keys are a place to keep anchors.
		if slices.Contains(names, e.key) || len(at) == 0 && (e.key == "$schema" || strings.HasPrefix(e.key, "x-")) {
			continue
		}
		lacking := d.Unsupported[v.Type()]
		if i := slices.IndexFunc(lacking, func(u Unsupported) bool { return slices.Contains(u.Keys, e.key) }); i >= 0 {
			d.add(at.To(e.key), at.To(e.key), fmt.Sprintf("%s is not supported; %s", lacking[i].Feature, lacking[i].Remedy))
			d.markUnread(at.To(e.key))
			continue
		}
		d.add(at.To(e.key), at, fmt.Sprintf("unknown key %q; %s", e.key, Suggest(e.key, names)))
		d.markUnread(at.To(e.key))
		if meant := nearest(e.key, names); meant != "" && !d.Has(at.To(meant)) {
			d.markUnread(at.To(meant))
		}
	}
	for _, key := range keys {
		place, value := at.To(key.Name), v.FieldByIndex(key.Index)
		switch e, given := n.entry(key.Name); {
		case given:
			d.decode(e.value, place, value)
		case !key.Required:
			d.fillDefault(key, place, value)
		case !d.unread[place.key()]:
			d.add(at, at, fmt.Sprintf("the key %q is missing; add it", key.Name))
			d.markUnread(place)
		}
	}
}

func (d *Document) fillDefault(key Key, at Path, v reflect.Value) {
	if text, has := key.Tag.Lookup("default"); has {
		d.decode(plain(text, 0), at, v)
	} else if v.Kind() == reflect.Struct {
		for _, inner := range KeysOf(v.Type()) {
			d.fillDefault(inner, at.To(inner.Name), v.FieldByIndex(inner.Index))
		}
	}
}

func scalar(n *node, v reflect.Value) error {
	switch {
	case v.Kind() == reflect.String && n.kind >= listKind:
		return fmt.Errorf("found %s; write text, in quotes if it holds a colon or begins with { or [", n)
	case v.Kind() == reflect.String:
		v.SetString(n.text)
		return nil
	case v.Kind() == reflect.Bool && n.kind != boolKind:
		return fmt.Errorf("found %s; write true or false, without quotes", n)
	case v.Kind() == reflect.Bool:
		v.SetBool(strings.EqualFold(n.text, "true"))
		return nil
	case n.kind != numberKind:
		return fmt.Errorf("found %s; write a plain number, without quotes, separators or a unit", n)
	}
	number, err := n.number()
	if err != nil {
		return err
	}
	if json.Unmarshal([]byte(number), v.Addr().Interface()) != nil {
		return fmt.Errorf("found %.60s; write a whole number that fits in 64 bits", n.text)
	}
	return nil
}
