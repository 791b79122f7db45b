//go:build linux

// Package cni hands each new pod's network namespace to the rig, before the pod has a process that could send a
// packet. It is a chained CNI plugin, the rig's end of that plugin, and their installation on a node.
package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"
)

// socket is abstract, so only processes in the node's own network namespace can reach it.
var socket = &net.UnixAddr{Net: "unixpacket", Name: "@shakedown-rig"}

// A Sandbox is a pod's network namespace, as the runtime describes it.
type Sandbox struct {
	ID string `json:"id"`
	// The rest is empty when the sandbox is removed.
	Namespace string     `json:"namespace,omitempty"`
	Pod       string     `json:"pod,omitempty"`
	PodUID    string     `json:"pod_uid,omitempty"`
	IP        netip.Addr `json:"ip,omitzero"`
	Gateway   netip.Addr `json:"gateway,omitzero"`
}

// Plugin is the program that the runtime starts.
func Plugin() {
	skel.PluginMainFuncs(skel.CNIFuncs{Add: add, Del: remove, Check: func(*skel.CmdArgs) error { return nil }}, version.All, "")
}

// podArgs has the names that the runtime uses.
//
//nolint:revive // LoadArgs matches them to the fields
type podArgs struct {
	types.CommonArgs
	K8S_POD_NAMESPACE, K8S_POD_NAME, K8S_POD_UID types.UnmarshallableString
}

// add fails if the rig does not answer, so no pod of an experiment ever runs unobserved.
func add(args *skel.CmdArgs) error {
	var config types.NetConf
	var pod podArgs
	if err := errors.Join(json.Unmarshal(args.StdinData, &config), version.ParsePrevResult(&config), types.LoadArgs(args.Args, &pod)); err != nil {
		return err
	} else if config.PrevResult == nil {
		return errors.New("the rig's plugin must come after the one that makes the network")
	}
	result, err := current.GetResult(config.PrevResult)
	if err != nil {
		return err
	}
	sandbox := Sandbox{ID: args.ContainerID, Namespace: string(pod.K8S_POD_NAMESPACE), Pod: string(pod.K8S_POD_NAME), PodUID: string(pod.K8S_POD_UID)}
	for _, ip := range result.IPs {
		if ip.Address.IP.To4() != nil {
			sandbox.IP, _ = netip.AddrFromSlice(ip.Address.IP.To4())
			sandbox.Gateway, _ = netip.AddrFromSlice(ip.Gateway.To4())
		}
	}
	// The cluster's own pods must be able to start before the rig does.
	if sandbox.Namespace != "kube-system" {
		namespace, err := os.Open(args.Netns)
		if err != nil {
			return err
		}
		defer func() { _ = namespace.Close() }()
		if err := tell(sandbox, syscall.UnixRights(int(namespace.Fd()))); err != nil {
			return fmt.Errorf("hand the pod to Shakedown's rig: %w", err)
		}
	}
	return types.PrintResult(config.PrevResult, config.CNIVersion)
}

// remove always succeeds. A rig that has gone holds nothing, and must not keep a pod from being deleted.
func remove(args *skel.CmdArgs) error {
	_ = tell(Sandbox{ID: args.ContainerID}, nil)
	return nil
}

func tell(sandbox Sandbox, rights []byte) error {
	conn, err := net.DialUnix(socket.Net, nil, socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second)) // sockets support deadlines
	message, _ := json.Marshal(sandbox)                    // strings and addresses always encode
	if _, _, err := conn.WriteMsgUnix(message, rights, nil); err != nil {
		return err
	}
	var problem string
	if err := json.NewDecoder(conn).Decode(&problem); err != nil || problem == "" {
		return err
	}
	return errors.New(problem)
}
