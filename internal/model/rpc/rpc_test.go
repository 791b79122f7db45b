package rpc

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shakedown/shakedown/internal/model/field"
)

func store(t *testing.T) []*descriptorpb.FileDescriptorProto {
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(`name: "store.proto" syntax: "proto3" package: "shop"
		dependency: ["google/protobuf/wrappers.proto", "google/protobuf/timestamp.proto", "options.proto"]
		service {name: "Store" method {name: "Echo" input_type: ".shop.Row" output_type: ".shop.Row"}}
		message_type {name: "Row"
			field {name: "row_id" number: 1 type: TYPE_UINT64}
			field {name: "keys" number: 2 type: TYPE_BYTES label: LABEL_REPEATED}
			field {name: "note" number: 3 type: TYPE_STRING}
			field {name: "total" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Int64Value"}
			field {name: "at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
			field {name: "parts" number: 6 type: TYPE_MESSAGE type_name: ".shop.Row.PartsEntry" label: LABEL_REPEATED}
			nested_type {name: "PartsEntry" options {map_entry: true}
				field {name: "key" number: 1 type: TYPE_STRING}
				field {name: "value" number: 2 type: TYPE_MESSAGE type_name: ".shop.Row"}}}`), &file); err != nil {
		t.Fatal(err)
	}
	return []*descriptorpb.FileDescriptorProto{
		&file, protodesc.ToFileDescriptorProto(wrapperspb.File_google_protobuf_wrappers_proto), protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto),
	}
}

func TestMessagesKeepTheirValues(t *testing.T) {
	method, err := Find(store(t), "shop.Store/Echo")
	if err != nil {
		t.Fatal(err)
	}
	method.BytesAsText = true
	request, _ := field.Parse([]byte(`{"rowId": 18446744073709551615, "keys": ["a/b", 7], "note": 8, "total": -9, "at": "2020-01-02T03:04:05Z", "parts": {"x": {}}}`))
	encoded, err := method.Encode(request)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"at":"2020-01-02T03:04:05Z","keys":["a/b","7"],"note":"8","parts":{"x":{"keys":[],"note":"","parts":{},"row_id":0}},"row_id":18446744073709551615,"total":-9}`
	if got, err := method.Decode(encoded); err != nil || got.String() != want {
		t.Errorf("want %s\ngot  %s and %v", want, got, err)
	}
}

func TestAMessageWithAMissingPartIsRefused(t *testing.T) {
	if _, err := Find(store(t)[:2], "shop.Store/Echo"); err == nil || !strings.Contains(err.Error(), "google.protobuf.Timestamp is missing") {
		t.Errorf("got %v", err)
	}
}
