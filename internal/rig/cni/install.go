//go:build linux

package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Install copies the plugin's program into a node's directory of plugins, and chains it to the network that the
// runtime uses, which is the first by name. The runtime reads its configuration again when a file there changes.
func Install(program, binDir, configDir string) error {
	name := filepath.Base(program)
	content, err := os.ReadFile(program)
	if err == nil {
		err = replace(filepath.Join(binDir, name), content, 0o755)
	}
	if err != nil {
		return fmt.Errorf("install the CNI plugin: %w", err)
	}
	lists, _ := filepath.Glob(filepath.Join(configDir, "*.conflist"))
	if len(lists) == 0 {
		return errors.New("the node's CNI directory has no .conflist to add the rig's plugin to")
	}
	list, err := os.ReadFile(lists[0])
	if err == nil {
		list, err = chain(list, name)
	}
	if err == nil {
		err = replace(lists[0], list, 0o644)
	}
	if err != nil {
		return fmt.Errorf("add the rig's plugin to %s: %w", filepath.Base(lists[0]), err)
	}
	return nil
}

// chain makes a plugin the last of a list, and keeps whatever else the list says.
func chain(text []byte, name string) ([]byte, error) {
	var list map[string]json.RawMessage
	var plugins []json.RawMessage
	if err := errors.Join(json.Unmarshal(text, &list), json.Unmarshal(list["plugins"], &plugins)); err != nil {
		return nil, err
	}
	type plugin struct {
		Type string `json:"type"`
	}
	plugins = slices.DeleteFunc(plugins, func(text json.RawMessage) bool {
		var p plugin
		return json.Unmarshal(text, &p) == nil && p.Type == name
	})
	ours, _ := json.Marshal(plugin{name}) // these all came from JSON, or are strings
	list["plugins"], _ = json.Marshal(append(plugins, ours))
	return json.MarshalIndent(list, "", "  ")
}

// replace writes a file whole, under a name that the runtime ignores until then.
func replace(path string, content []byte, mode os.FileMode) error {
	if err := os.WriteFile(path+".new", content, mode); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
