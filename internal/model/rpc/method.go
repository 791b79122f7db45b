// Package rpc finds a gRPC method among descriptors, and converts its messages from and to JSON values.
package rpc

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A Method is a gRPC method that takes one message. It is safe for concurrent use.
type Method struct {
	descriptor protoreflect.MethodDescriptor
	types      *dynamicpb.Types
	// BytesAsText writes fields of type bytes as text, and not in base64.
	BytesAsText bool
}

// ErrNoMethod means that the descriptors are sound, and lack the method.
var ErrNoMethod = errors.New("there is no such method")

// Parse finds a method, written package.Service/Method, in the bytes of a descriptor set.
func Parse(descriptorSet []byte, name string) (Method, error) {
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(descriptorSet, &set) != nil || len(set.File) == 0 {
		return Method{}, errors.New("this is not a descriptor set, and .proto sources are not supported; make one with `protoc --include_imports -o FILE` or `buf build -o FILE`")
	}
	return Find(set.File, name)
}

// Find is like Parse, for descriptors that have been read. Imports that the method's messages do not need may be
// missing, as those that only define options often are.
func Find(descriptors []*descriptorpb.FileDescriptorProto, name string) (Method, error) {
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&descriptorpb.FileDescriptorSet{File: descriptors})
	if err != nil {
		return Method{}, fmt.Errorf("the descriptors are not valid (%w); make them again", err)
	}
	found, _ := files.FindDescriptorByName(protoreflect.FullName(strings.Replace(name, "/", ".", 1)))
	method, isMethod := found.(protoreflect.MethodDescriptor)
	switch {
	case !isMethod:
		return Method{}, fmt.Errorf("%w as %s; %s", ErrNoMethod, name, strictyaml.Suggest(name, methodNames(files)))
	case method.IsStreamingClient():
		return Method{}, fmt.Errorf("%s takes a stream of messages, which is not supported; run a client in an exec probe", name)
	}
	seen := map[protoreflect.FullName]bool{}
	if err := errors.Join(checkDefined(method.Input(), seen), checkDefined(method.Output(), seen)); err != nil {
		return Method{}, err
	}
	return Method{descriptor: method, types: dynamicpb.NewTypes(files)}, nil
}

func methodNames(files *protoregistry.Files) (names []string) {
	for file := range files.RangeFiles {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				names = append(names, fmt.Sprintf("%s/%s", service.FullName(), service.Methods().Get(j).Name()))
			}
		}
	}
	return names
}

// checkDefined refuses a message with a part whose definition is missing, since that part would be read as empty.
func checkDefined(message protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) error {
	const missing = "the definition of %s is missing; make a descriptor set with --include_imports"
	if message == nil || seen[message.FullName()] {
		return nil
	} else if seen[message.FullName()] = true; message.IsPlaceholder() {
		return fmt.Errorf(missing, message.FullName())
	}
	for i := range message.Fields().Len() {
		f := message.Fields().Get(i)
		if enum := f.Enum(); enum != nil && enum.IsPlaceholder() {
			return fmt.Errorf(missing, enum.FullName())
		} else if err := checkDefined(f.Message(), seen); err != nil {
			return err
		}
	}
	return nil
}
