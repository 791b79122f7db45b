package probe

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/shakedown/shakedown/internal/model/rpc"
	"github.com/shakedown/shakedown/scenarios"
)

// reflect asks the server for the file that defines the method, and for each import that it did not send along.
func (s grpcServer) reflect(ctx context.Context) (rpc.Method, error) {
	service, _, _ := strings.Cut(s.probe.Method, "/")
	files, asked := map[string]*descriptorpb.FileDescriptorProto{}, map[string]bool{}
	questions := []*reflection.ServerReflectionRequest{{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service}}}
	for size := 0; len(questions) > 0; questions = questions[1:] {
		found, err := s.describeFiles(ctx, questions[0])
		if err != nil {
			return rpc.Method{}, err
		}
		for _, file := range found {
			files[file.GetName()], size = file, size+proto.Size(file)
		}
		if size > maxTraffic {
			return rpc.Method{}, mistake("the server's reflection is larger than 16 MiB; give the probe `descriptors`")
		}
		for _, file := range found {
			for _, name := range file.Dependency {
				if files[name] == nil && !asked[name] {
					asked[name] = true
					questions = append(questions, &reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: name}})
				}
			}
		}
	}
	method, err := rpc.Find(slices.Collect(maps.Values(files)), s.probe.Method)
	if errors.Is(err, rpc.ErrNoMethod) {
		s.explain("the server's reflection", err.Error())
		return method, Rejection{Want: "a server with the method " + s.probe.Method, Got: "one whose reflection does not list it"}
	} else if err != nil {
		return method, s.mistake("the method cannot be called as the server's reflection describes it", err)
	}
	return method, nil
}

// describeFiles returns no files if the server does not know what it is asked for. The two versions of the service have
// the same messages.
func (s grpcServer) describeFiles(ctx context.Context, question *reflection.ServerReflectionRequest) ([]*descriptorpb.FileDescriptorProto, error) {
	request, err := proto.Marshal(question)
	if err != nil {
		return nil, err
	}
	for _, version := range []string{"v1", "v1alpha"} {
		outcome, messages, err := s.exchange(ctx, "grpc.reflection."+version+".ServerReflection/ServerReflectionInfo", request)
		var answer reflection.ServerReflectionResponse
		switch {
		case err != nil:
			return nil, err
		case outcome.Code == code.Code_UNIMPLEMENTED.String():
			continue
		case outcome.Code != scenarios.GRPCOK:
			return nil, Rejection{Want: "an answer from the server's reflection", Got: "code " + outcome.Code}
		case len(messages) != 1 || proto.Unmarshal(messages[0], &answer) != nil:
			return nil, errNotGRPC
		}
		var files []*descriptorpb.FileDescriptorProto
		for _, encoded := range answer.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := new(descriptorpb.FileDescriptorProto)
			if proto.Unmarshal(encoded, file) != nil {
				return nil, errNotGRPC
			}
			files = append(files, file)
		}
		return files, nil
	}
	return nil, mistake("the server has no reflection; give the probe `descriptors`")
}
