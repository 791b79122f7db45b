package sandbox

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/sandbox/guest"
)

var (
	generalVariables = []string{
		"LANG", "LC_ALL", "LC_CTYPE", "TZ", "CC", "CXX", "SDKROOT", "DEVELOPER_DIR", "RUSTUP_TOOLCHAIN", "PYENV_VERSION",
		"PIP_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY",
	}
	// certificateVariables name files that must be visible too.
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO",
	}
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}

	userInfo = regexp.MustCompile(`(^|://)[^/\s]*@`)
)

// environment builds a command's whole environment. Later sources override earlier ones.
func (s *Sandbox) environment(c Command, at directories) []string {
	env := s.host.managerRoots()
	for _, name := range slices.Concat(generalVariables, certificateVariables, proxyVariables) {
		if value := os.Getenv(name); value != "" {
			env[name] = withoutCredentials(value)
		}
	}
	for _, name := range goSettingNames {
		if value := s.host.goSettings[name]; value != "" {
			env[name] = withoutCredentials(value)
		}
	}
	for _, name := range s.config.PassEnv {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}

	maps.Copy(env, map[string]string{
		"CI":               "true",
		"PATH":             strings.Join(s.host.path, ":"),
		"HOME":             at.home,
		"TMPDIR":           at.tmp,
		"XDG_CACHE_HOME":   at.cache,
		"GOCACHE":          filepath.Join(at.cache, "go-build"),
		"GOPATH":           filepath.Join(at.cache, "go"),
		"GOFLAGS":          strings.TrimSpace(env["GOFLAGS"] + " -modcacherw"),
		"CARGO_HOME":       filepath.Join(at.cache, "cargo"),
		"npm_config_cache": filepath.Join(at.cache, "npm"),
	})
	if len(c.Ports) > 0 {
		// Go's test cache cannot see that a service has changed, and would repeat another commit's pass.
		env["GOFLAGS"] += " -count=1"
	}
	if s.host.modules != "" {
		env["GOPROXY"] = (&url.URL{Scheme: "file", Path: at.modules}).String() + "|" + env["GOPROXY"]
	}
	if s.Image() != "" { // it has tools of its own
		for _, name := range append(slices.Collect(maps.Keys(s.host.managerRoots())), "PATH", "CC", "CXX", "SDKROOT", "DEVELOPER_DIR") {
			delete(env, name)
		}
	}
	if s.Isolation() != None {
		for _, name := range proxyVariables {
			env[name] = "http://" + loopback(guest.ProxyPort)
		}
		env["NO_PROXY"], env["no_proxy"] = "localhost,127.0.0.1,::1", "localhost,127.0.0.1,::1"
		env["NODE_USE_ENV_PROXY"] = "1"
	}
	for name := range c.Files {
		env[name] = filepath.Join(at.files, filepath.Base(name))
	}
	for name, file := range c.Outputs {
		env[name] = filepath.Join(at.outbox, file)
	}
	for _, pair := range c.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}

	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}

// withoutCredentials drops the user and password from every URL in a setting.
func withoutCredentials(value string) string {
	if !strings.Contains(value, ":") {
		return value // A locale such as de_DE@euro.
	}
	return userInfo.ReplaceAllString(value, "$1")
}
