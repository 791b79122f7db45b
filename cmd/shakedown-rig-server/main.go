//go:build linux

// Command shakedown-rig-server is the rig, in its privileged pod. Shakedown runs it; people do not.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/cni"
	"github.com/shakedown/shakedown/internal/rig/container"
	"github.com/shakedown/shakedown/internal/rig/server"
)

// Where internal/cluster/kube/rig.yaml mounts the node's directories.
const (
	cgroupDir = "/node/cgroup"
	pluginDir = "/node/cni-bin"
	configDir = "/node/cni-config"
)

func main() { log.Fatal(serve()) }

// serve opens the controls last. Whoever gets an answer knows that no fault of an earlier instance is left.
func serve() error {
	node, err := findNode()
	if err != nil {
		return err
	}
	if err := node.Cgroups.ReleaseAll(); err != nil {
		return err
	}
	agent, err := cni.Listen()
	if err != nil {
		return err
	}
	if err := cni.Install(rig.Helper, pluginDir, configDir); err != nil {
		return err
	}
	controls, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", rig.ControlPort))
	if err != nil {
		return err
	}
	s := server.New(node)
	group, ctx := errgroup.WithContext(context.Background())
	group.Go(func() error { return agent.Serve(ctx, s) })
	group.Go(func() error { return s.Serve(ctx, controls) })
	return group.Wait()
}

func findNode() (node server.Node, err error) {
	node.Cgroups = container.At(cgroupDir, rig.Helper, "fill")
	resolver, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil || len(resolver.Servers) == 0 {
		return node, errors.Join(errors.New("the pod's resolv.conf names no server"), err)
	}
	var dnsErr, ipErr error
	node.DNS, dnsErr = netip.ParseAddr(resolver.Servers[0])
	node.IP, ipErr = netip.ParseAddr(os.Getenv("NODE_IP"))
	node.API, err = server.InCluster()
	return node, errors.Join(dnsErr, ipErr, err)
}
