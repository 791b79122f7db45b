package programs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/shakedown/shakedown/internal/host/disk"
)

// ChannelVariable may name a mirror of conda-forge, or say "off" to take its programs from PATH.
const ChannelVariable = "SHAKEDOWN_CONDA_CHANNEL"

func channel() string {
	return strings.TrimSuffix(cmp.Or(os.Getenv(ChannelVariable), "https://conda.anaconda.org/conda-forge"), "/")
}

// platform is conda's name for this machine. It is empty where conda-forge builds nothing.
var platform = map[string]string{
	"linux/amd64": "linux-64", "linux/arm64": "linux-aarch64", "darwin/amd64": "osx-64", "darwin/arm64": "osx-arm64",
}[runtime.GOOS+"/"+runtime.GOARCH]

// A pin names a package as NAME-VERSION, which takes its latest build, or as NAME-VERSION-BUILD.
type pin string

// A build is one file of a channel.
type build struct {
	File    string `json:"file"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Build   string `json:"build"`
	Number  int    `json:"build_number"`
	SHA256  string `json:"sha256"`
}

// fromConda is a package of conda-forge. No dependency is solved for, so with lists each library that it loads.
func fromConda(name, version, install string, with ...pin) source {
	pins := append([]pin{pin(name + "-" + version)}, with...)
	return source{
		label: name + " " + version + " from conda-forge", dir: name + "-" + version, origin: "conda", pins: pins, install: install,
		obstacle: func() string {
			switch {
			case platform == "":
				return "conda-forge has no build for this machine"
			case channel() == "off":
				return ChannelVariable + " is off"
			}
			return ""
		},
	}
}

// fetchConda unpacks packages into dir. The index is large, so one reading serves all that the catalog pins.
func fetchConda(ctx context.Context, cache, dir string, pins, all []pin) error {
	saved := filepath.Join(cache, fmt.Sprintf("conda-%.6x.json", sha256.Sum256([]byte(channel()+platform))))
	builds, _, err := disk.Load[map[pin]build](saved)
	if err != nil || slices.ContainsFunc(pins, func(p pin) bool { return builds[p].File == "" }) {
		if builds, err = readIndex(ctx, all); err != nil {
			return err
		}
		if err := disk.Save(saved, builds); err != nil {
			return err
		}
	}
	for _, p := range pins {
		if builds[p].File == "" {
			return fmt.Errorf("the channel has no %s for %s", p, platform)
		}
		if err := builds[p].install(ctx, cache, dir); err != nil {
			return fmt.Errorf("%s: %w", builds[p].File, err)
		}
	}
	return nil
}

func download(ctx context.Context, file string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, channel()+"/"+platform+"/"+file, nil)
	if err != nil {
		return nil, fmt.Errorf("%s is not a URL", ChannelVariable)
	}
	answer, err := http.DefaultClient.Do(request)
	if err == nil && answer.StatusCode != http.StatusOK {
		_ = answer.Body.Close()
		err = fmt.Errorf("%s answers %s", request.URL.Redacted(), answer.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set HTTPS_PROXY, or name a mirror of conda-forge in %s", err, ChannelVariable)
	}
	return answer.Body, nil
}

// readIndex finds the build of each pin. It streams, since the index is hundreds of megabytes of JSON.
func readIndex(ctx context.Context, pins []pin) (map[pin]build, error) {
	body, err := download(ctx, "repodata.json.zst")
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	text, err := zstd.NewReader(body)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	builds, index := map[pin]build{}, json.NewDecoder(text)
	err = eachKey(index, func(section string) error {
		if section != "packages" && section != "packages.conda" {
			return index.Decode(new(json.RawMessage))
		}
		return eachKey(index, func(file string) error {
			b := build{File: file}
			err := index.Decode(&b)
			for _, p := range []pin{pin(b.Name + "-" + b.Version), pin(b.Name + "-" + b.Version + "-" + b.Build)} {
				if slices.Contains(pins, p) && b.Number >= builds[p].Number {
					builds[p] = b
				}
			}
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("read the channel's index: %w", err)
	}
	return builds, nil
}

// eachKey goes through a JSON object. visit must read the key's value.
func eachKey(from *json.Decoder, visit func(key string) error) error {
	_, err := from.Token()
	for err == nil && from.More() {
		var key json.Token
		if key, err = from.Token(); err == nil {
			err = visit(fmt.Sprint(key))
		}
	}
	if err == nil {
		_, err = from.Token()
	}
	return err
}

// install unpacks nothing until the whole file has matched its checksum.
func (b build) install(ctx context.Context, cache, dir string) error {
	body, err := download(ctx, b.File)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	file, err := os.Create(filepath.Join(cache, "conda.partial"))
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, sum), body)
	if err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != b.SHA256 {
		return fmt.Errorf("its SHA-256 is %s, and the index says %s; check the proxy or mirror that served it", got, b.SHA256)
	}
	return unpackConda(io.NewSectionReader(file, 0, size), b.File, dir)
}
