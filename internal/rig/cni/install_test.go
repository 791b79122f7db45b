//go:build linux

package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// flannel is the list that k3s writes.
const flannel = `{
  "name":"cbr0",
  "cniVersion":"1.0.0",
  "plugins":[
    {"type":"flannel", "delegate":{"hairpinMode":true, "forceAddress":true, "isDefaultGateway":true}},
    {"type":"portmap", "capabilities":{"portMappings":true}},
    {"type":"bandwidth", "capabilities":{"bandwidth":true}}%s
  ]
}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) string {
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return filepath.Join(dir, name)
}

func TestThePluginIsChainedOnceToTheFirstNetwork(t *testing.T) {
	bin, config := t.TempDir(), t.TempDir()
	list := write(t, config, "10-flannel.conflist", fmt.Sprintf(flannel, ""))
	write(t, config, "99-unused.conflist", "not read")
	var want, got map[string]any
	must(t, json.Unmarshal(fmt.Appendf(nil, flannel, `, {"type": "rig"}`), &want))
	for _, build := range []string{"one build", "the next"} {
		must(t, Install(write(t, t.TempDir(), "rig", build), bin, config))
		text, err := os.ReadFile(list)
		must(t, errors.Join(err, json.Unmarshal(text, &got)))
		program, err := os.ReadFile(filepath.Join(bin, "rig"))
		must(t, err)
		info, err := os.Stat(filepath.Join(bin, "rig"))
		must(t, err)
		if !reflect.DeepEqual(got, want) || string(program) != build || info.Mode()&0o100 == 0 {
			t.Errorf("%s: got the program %q with mode %s, and the list %s", build, program, info.Mode(), text)
		}
	}
}

func TestANetworkThatCannotBeChainedIsLeftAsItIs(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"10-bridge.conf", `{"type": "bridge"}`, "no .conflist"},
		{"10-a.conflist", `{"plugins": [`, "10-a.conflist"},
		{"10-a.conflist", `{"name": "a"}`, "10-a.conflist"},
		{"10-a.conflist", `null`, "10-a.conflist"},
	} {
		path := write(t, t.TempDir(), c.file, c.content)
		err := Install(write(t, t.TempDir(), "rig", "program"), t.TempDir(), filepath.Dir(path))
		if left, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), c.want) || string(left) != c.content {
			t.Errorf("%s: got %v, and left %s", c.content, err, left)
		}
	}
}
