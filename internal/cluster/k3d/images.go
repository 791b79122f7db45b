package k3d

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/docker/client"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/ctr"
)

// containerd runs the same ctr command as the library's direct import, which never closes the stream, and blocks past
// any deadline if the command cannot be started.
func (e engine) containerd(server string) ctr.Node {
	command := []string{"ctr", "--namespace", "k8s.io"}
	return ctr.Node{
		IndexTimeout: time.Minute,
		Run: func(ctx context.Context, args ...string) ([]byte, error) {
			return e.exec(ctx, server, nil, append(command, args...))
		},
		Load: func(ctx context.Context, tarball string) error {
			file, err := os.Open(tarball)
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			_, err = e.exec(ctx, server, file, append(command, "images", "import", "--all-platforms", "-"))
			return err
		},
	}
}

// equipEngine loads the images that the library would pull.
func (p *Provider) equipEngine(ctx context.Context, e engine, arch string) error {
	for _, wanted := range []string{p.options.K3sImage, p.options.ToolsImage} {
		if _, absent := e.ImageInspect(ctx, wanted); absent == nil {
			continue
		}
		image, err := p.options.Images(ctx, wanted, arch)
		if err != nil {
			return err
		}
		if err := e.load(ctx, image.Tarball); err != nil {
			return fmt.Errorf("load %s: %w", wanted, err)
		}
		if err := e.ImageTag(ctx, image.Reference, wanted); err != nil {
			return fmt.Errorf("load %s: %w", wanted, err)
		}
	}
	return nil
}

// load reports success even where the engine's answer does not, which tagging the image then shows.
func (e engine) load(ctx context.Context, tarball string) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	answer, err := e.ImageLoad(ctx, file, client.ImageLoadWithQuiet(true))
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, answer.Body)
	return errors.Join(err, answer.Body.Close())
}

// namedImage also finds the volume helper's, which is inside a ConfigMap.
var namedImage = regexp.MustCompile(`(?m)^[ \t-]*image: *"?([^"\s]+)`)

// equipNode imports the images of the node's own pods. It reads their names from the node, so that any k3s will do.
func (p *Provider) equipNode(ctx context.Context, e engine, server, arch string) error {
	const manifests = "/var/lib/rancher/k3s/server/manifests/"
	text, err := e.exec(ctx, server, nil, []string{"cat", manifests + "coredns.yaml", manifests + "local-storage.yaml"})
	if err != nil {
		return fmt.Errorf("read the node's own manifests: %w", err)
	}
	wanted, node := []string{PauseImage}, e.containerd(server)
	for _, match := range namedImage.FindAllSubmatch(text, -1) {
		wanted = append(wanted, string(match[1]))
	}
	for _, name := range wanted {
		full, err := reference.ParseDockerRef(name)
		if err != nil {
			return err
		}
		image, err := p.options.Images(ctx, name, arch)
		if err == nil {
			err = node.Import(ctx, []cluster.Image{image})
		}
		if err == nil {
			_, err = node.Run(ctx, "images", "tag", "--force", image.Reference, full.String())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
