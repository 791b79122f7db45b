package project

import (
	"path"

	"github.com/shakedown/shakedown/internal/model/rpc"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

const maxDescriptorsSize = 16 << 20

// readDescriptors puts each descriptor set in its gRPC probe, and checks the probe against it. The file decides what
// an answer means, so it joins the contract as a protected one does.
func (l *loader) readDescriptors(file *source, root any) {
	strictyaml.Each(root, func(at strictyaml.Path, probe *scenarios.GRPCProbe) {
		if probe.Descriptors == "" {
			return
		}
		var method rpc.Method
		var err error
		if probe.DescriptorSet, err = l.files.Read(probe.Descriptors, maxDescriptorsSize); err == nil {
			method, err = rpc.Parse(probe.DescriptorSet, probe.Method)
		}
		if err == nil {
			_, err = l.protect(path.Clean(probe.Descriptors))
		}
		if err != nil {
			file.fail(at.To("descriptors"), err)
		} else if probe.JSON != nil {
			if err := method.CheckKeys(*probe.JSON); err != nil {
				file.fail(at.To("json"), err)
			}
		}
	})
}
