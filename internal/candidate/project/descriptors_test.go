package project

import (
	"strings"
	"testing"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/contract"
)

// healthDescriptors returns the health service's descriptor set, in which the response's only field has this name.
func healthDescriptors(t *testing.T, fieldName string) string {
	file := protodesc.ToFileDescriptorProto(grpc_health_v1.File_grpc_health_v1_health_proto)
	file.MessageType[1].Field[0].Name = &fieldName
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	if err != nil {
		t.Fatal(err)
	}
	return string(set)
}

func shopWithProbes(t *testing.T) string {
	root := treetest.New(t, treetest.Shop(), files{"api.binpb": healthDescriptors(t, "status"), "api.proto": `syntax = "proto3";`})
	treetest.Edit(t, root, projectFile, "    observe:\n", `      - http: {url: "http://api:8080/${index}", http2: true}
        repeat: {count: 9, every: 1s, refused: status == 503}
    observe:
      - grpc: {address: "api:8080", method: grpc.health.v1.Health/Check, json: {service: a}, descriptors: ./api.binpb, tls: true, each: deploy/api}
      - sql: {engine: mysql, address: "redis:6379", user: app, query: select 1}
`)
	return root
}

func TestDescriptorsAreCheckedBeforeARun(t *testing.T) {
	if got := load(t, shopWithProbes(t)).Project.Operations["order"].Observe[0].GRPC.DescriptorSet; string(got) != healthDescriptors(t, "status") {
		t.Errorf("the probe does not hold its file, but %q", got)
	}
	for want, e := range map[string][2]string{
		`did you mean "grpc.health.v1.Health/Check"?`:             {"/Check", "/Chek"},
		`has no field "servise"; did you mean "service"?`:         {"{service:", "{servise:"},
		".proto sources are not supported":                        {"api.binpb", "api.proto"},
		"grpc.descriptors: ":                                      {"api.binpb", "absent.binpb"},
		"sql.address: the Service redis has no port 3306; choose": {`address: "redis:6379"`, `address: "redis:3306"`},
	} {
		root := shopWithProbes(t)
		treetest.Edit(t, root, projectFile, e[0], e[1])
		if _, err := Load(t.Context(), root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestReviewKnowsWhichWayAProbeIsWeaker(t *testing.T) {
	reviewed := load(t, shopWithProbes(t)).Contract
	for key, removed := range map[string]string{
		"grpc > descriptors": ", descriptors: ./api.binpb", "grpc > tls": ", tls: true", "grpc > each": ", each: deploy/api",
		"http > http2": ", http2: true", "repeat > refused": ", refused: status == 503",
	} {
		root := shopWithProbes(t)
		treetest.Edit(t, root, projectFile, removed, "")
		if changes := contract.Diff(reviewed.Terms, load(t, root).Contract); len(changes) == 0 || !strings.HasSuffix(changes[0].Key, key) || changes[0].Effect != contract.Weaker {
			t.Errorf("want %s to be weaker, got %v", key, changes)
		}
	}
	root := shopWithProbes(t)
	treetest.Write(t, root, files{"api.binpb": healthDescriptors(t, "renamed")})
	now := load(t, root).Contract
	if changes := contract.Diff(reviewed.Terms, now); now.Digest() == reviewed.Digest() || len(changes) != 1 || changes[0].Key != "protected > api.binpb" {
		t.Errorf("want the descriptors to be part of the contract, got %v", changes)
	}
}
