package rpc

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// CheckKeys reports a key that the request message lacks. It leaves the values alone, which may still hold placeholders.
func (m Method) CheckKeys(request field.Value) error {
	_, err := conversion(func(_ protoreflect.Kind, v field.Value) field.Value { return v }).message(m.descriptor.Input(), request)
	return err
}

// Encode makes a request. A number is accepted for a string, since a placeholder keeps the type of its value.
// The error may quote the request.
func (m Method) Encode(request field.Value) ([]byte, error) {
	request, err := conversion(func(kind protoreflect.Kind, v field.Value) field.Value {
		switch {
		case v.Kind() != field.KindString && v.Kind() != field.KindNumber:
		case kind == protoreflect.StringKind:
			return field.String(v.Text())
		case kind == protoreflect.BytesKind && m.BytesAsText:
			return field.String(base64.StdEncoding.EncodeToString([]byte(v.Text())))
		}
		return v
	}).message(m.descriptor.Input(), request)
	if err != nil {
		return nil, err
	}
	message := dynamicpb.NewMessage(m.descriptor.Input())
	if err := (protojson.UnmarshalOptions{Resolver: m.types}).Unmarshal([]byte(request.String()), message); err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}

// Decode reads a response, under the names in the .proto file. Fields that hold their default are present, and 64-bit
// integers are numbers, although protobuf's JSON would drop the first and quote the second.
func (m Method) Decode(response []byte) (field.Value, error) {
	message := dynamicpb.NewMessage(m.descriptor.Output())
	if err := (proto.UnmarshalOptions{Resolver: m.types}).Unmarshal(response, message); err != nil {
		return field.Value{}, err
	}
	text, err := protojson.MarshalOptions{Resolver: m.types, UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return field.Value{}, err
	}
	value, err := field.Parse(text)
	if err != nil {
		return field.Value{}, err
	}
	return conversion(func(kind protoreflect.Kind, v field.Value) field.Value {
		if slices.Contains(longIntegers, kind) {
			v, _ = field.Parse([]byte(v.Text())) // protojson wrote the digits
		} else if kind == protoreflect.BytesKind && m.BytesAsText {
			raw, _ := base64.StdEncoding.DecodeString(v.Text()) // and this
			v = field.String(string(raw))
		}
		return v
	}).message(m.descriptor.Output(), value)
}

var longIntegers = []protoreflect.Kind{
	protoreflect.Int64Kind, protoreflect.Uint64Kind, protoreflect.Sint64Kind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind,
}

// A conversion replaces each scalar in the JSON form of a message.
type conversion func(protoreflect.Kind, field.Value) field.Value

func (c conversion) message(of protoreflect.MessageDescriptor, v field.Value) (_ field.Value, err error) {
	entries, isMap := v.Entries()
	if file := of.ParentFile(); file.Path() == "google/protobuf/wrappers.proto" {
		return c(of.Fields().Get(0).Kind(), v), nil
	} else if !isMap || file.Package() == "google.protobuf" { // these types have JSON forms of their own
		return v, nil
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		f := cmp.Or(of.Fields().ByTextName(key), of.Fields().ByJSONName(key))
		if isExtension := key != "" && key[0] == '['; f == nil && isExtension {
			continue
		} else if f == nil {
			return v, fmt.Errorf("%s has no field %q; %s", of.FullName(), key, strictyaml.Suggest(key, fieldNames(of)))
		}
		if entries[key], err = c.field(f, entries[key]); err != nil {
			return v, err
		}
	}
	return field.MapOf(entries), nil
}

func (c conversion) field(f protoreflect.FieldDescriptor, v field.Value) (_ field.Value, err error) {
	if items, isList := v.Items(); isList && f.IsList() {
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = c.single(f, items[i])
		}
		return field.ListOf(items), err
	}
	if entries, isMap := v.Entries(); isMap && f.IsMap() {
		for key := range entries {
			if entries[key], err = c.single(f.MapValue(), entries[key]); err != nil {
				return v, err
			}
		}
		return field.MapOf(entries), nil
	}
	return c.single(f, v)
}

func (c conversion) single(f protoreflect.FieldDescriptor, v field.Value) (field.Value, error) {
	if f.Message() != nil {
		return c.message(f.Message(), v)
	}
	return c(f.Kind(), v), nil
}

func fieldNames(of protoreflect.MessageDescriptor) (names []string) {
	for i := range of.Fields().Len() {
		names = append(names, of.Fields().Get(i).TextName())
	}
	return names
}
