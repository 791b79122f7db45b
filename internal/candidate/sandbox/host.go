package sandbox

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/host/programs"
)

// host describes the tools and settings of this machine that commands may use.
type host struct {
	// homes holds $HOME and the account's own home, which may differ.
	homes []string
	cache string
	// path is PATH without its relative entries, through which a checkout could replace the compiler.
	path []string
	// goSettings includes what `go env -w` keeps in the user's home. It is empty where there is no Go.
	goSettings map[string]string
	goRoot     string
	// modules is the download directory of the user's module cache, which has the layout of a module proxy.
	modules string
}

var goSettingNames = []string{"GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED"}

func inspectHost(ctx context.Context) (host, error) {
	h := host{goSettings: map[string]string{}}
	var err error
	if h.cache, err = programs.CacheDir(); err != nil {
		return h, err
	}
	if home, err := os.UserHomeDir(); err == nil {
		h.homes = append(h.homes, home)
	}
	if account, err := user.Current(); err == nil && account.HomeDir != "" {
		h.homes = append(h.homes, account.HomeDir)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		dir = filepath.Clean(dir)
		if filepath.IsAbs(dir) && !slices.Contains(h.path, dir) {
			h.path = append(h.path, dir)
		}
	}

	cmd := exec.CommandContext(ctx, "go", append([]string{"env", "-json", "GOROOT", "GOMODCACHE"}, goSettingNames...)...)
	cmd.Dir = "/"
	if out, err := cmd.Output(); err == nil && json.Unmarshal(out, &h.goSettings) == nil {
		h.goRoot = h.goSettings["GOROOT"]
		if downloads := filepath.Join(h.goSettings["GOMODCACHE"], "cache", "download"); filepath.IsAbs(downloads) && exists(downloads) {
			h.modules = downloads
		}
	}
	return h, nil
}

// versionManagers keep toolchains, and no credentials, in a directory of the home. Each finds it through
// a variable once HOME points elsewhere.
var versionManagers = []struct{ variable, dir string }{
	{"RUSTUP_HOME", ".rustup"},
	{"PYENV_ROOT", ".pyenv"},
	{"RBENV_ROOT", ".rbenv"},
	{"NODENV_ROOT", ".nodenv"},
	{"VOLTA_HOME", ".volta"},
	{"ASDF_DATA_DIR", ".asdf"},
	{"MISE_DATA_DIR", ".local/share/mise"},
	{"JAVA_HOME", ""},
}

// managerRoots maps the variable of each version manager in use to its directory.
func (h host) managerRoots() map[string]string {
	roots := map[string]string{}
	for _, m := range versionManagers {
		dir := os.Getenv(m.variable)
		if dir == "" && m.dir != "" && len(h.homes) > 0 {
			dir = filepath.Join(h.homes[0], m.dir)
		}
		if filepath.IsAbs(dir) && exists(dir) {
			roots[m.variable] = filepath.Clean(dir)
		}
	}
	return roots
}

// toolchains lists what the programs on PATH need. The parent of a bin directory is never shown whole:
// ~/.cargo and ~/.local hold credentials beside theirs.
func (h host) toolchains() []string {
	dirs := slices.Clone(h.path)
	for _, dir := range h.path {
		if prefix := filepath.Dir(dir); filepath.Base(dir) == "bin" && !slices.Contains(h.homes, prefix) {
			for _, sibling := range []string{"lib", "lib64", "libexec", "include", "pyvenv.cfg", "Cellar", "opt"} {
				dirs = append(dirs, filepath.Join(prefix, sibling))
			}
		}
	}
	for _, root := range h.managerRoots() {
		dirs = append(dirs, root)
	}
	if h.goRoot != "" {
		dirs = append(dirs, h.goRoot)
	}
	return dirs
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
