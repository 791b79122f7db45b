package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/store"
)

// An Assistant talks to the lead of a run that has an invitation.
type Assistant struct{ Run *store.Run }

// FetchCandidate takes the place of the build stage.
func (a Assistant) FetchCandidate(ctx context.Context) error {
	var made candidate
	err := a.call(ctx, http.MethodGet, "candidate", nil, func(body io.Reader) error { return json.NewDecoder(body).Decode(&made) })
	if err != nil {
		return err
	}
	for key, one := range made.Images {
		name := filepath.Base(one.Tarball)
		one.Tarball = a.Run.Path("work", name)
		if err := a.call(ctx, http.MethodGet, "images/"+name, nil, func(body io.Reader) error { return save(one.Tarball, body) }); err != nil {
			return err
		}
		made.Images[key] = one
	}
	return errors.Join(disk.Write(a.Run.HashKey(), made.HashKey), commit.Built(a.Run).Save(commit.Images{Images: made.Images}))
}

func save(path string, body io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	return errors.Join(err, file.Close())
}

// Trial returns a trial's scenario. It keeps a copy, so that the fault can be undone without the lead.
func (a Assistant) Trial(ctx context.Context, number int) ([]byte, error) {
	return disk.Once(a.Run.Path("work", "trials", api.TrialName(number)), func() (text []byte, _ error) {
		err := a.call(ctx, http.MethodGet, fmt.Sprint("trials/", number), nil, func(body io.Reader) (err error) {
			text, err = io.ReadAll(body)
			return err
		})
		return text, err
	})
}

// HandIn gives the lead what a trial has left.
func (a Assistant) HandIn(ctx context.Context, id api.ExperimentID) error {
	record, _, recordErr := a.Run.Record(id).Load()
	traffic, _, trafficErr := a.Run.Traffic(id.Name()).Load()
	body, err := json.Marshal(result{Record: record, Traffic: traffic})
	if err := errors.Join(recordErr, trafficErr, err); err != nil {
		return err
	}
	return a.call(ctx, http.MethodPut, fmt.Sprint("trials/", id.Trial()), body, func(io.Reader) error { return nil })
}

// patience is how long the lead may take to begin its answer.
const patience = 30 * time.Second

func (a Assistant) call(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	as, err := Identify(a.Run.Store.Home)
	if err != nil {
		return err
	}
	lead := a.Run.Invitation.Lead
	request, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("https://%s/runs/%s/%s", lead.Address, a.Run.Run, path), bytes.NewReader(body))
	if err != nil {
		return err
	}
	transport := &http.Transport{
		TLSClientConfig: as.clientConfig(lead.Key), DialContext: (&net.Dialer{Timeout: patience}).DialContext,
		TLSHandshakeTimeout: patience, ResponseHeaderTimeout: patience, DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("reach the lead at %s: %w", lead.Address, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status alone is enough to go on
		return fmt.Errorf("the lead answered %s: %s", response.Status, bytes.TrimSpace(reason))
	}
	return read(response.Body)
}
