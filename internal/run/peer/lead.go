package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/image"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A candidate is what a run has made once for its commit.
type candidate struct {
	Images  map[string]image.Built `json:"images"`
	HashKey []byte                 `json:"hash_key"`
}

// A result is what a trial has left.
type result struct {
	Record  *evidence.Record `json:"record"`
	Traffic traffic.Record   `json:"traffic"`
}

// maxResult is well above a full record and a full traffic record together.
const maxResult = 64 << 20

// A Lead serves its runs' assistants.
type Lead struct {
	Store *store.Store
	// Trial returns the text of a trial that has been handed out.
	Trial func(ctx context.Context, run string, number int) ([]byte, error)
}

// Serve answers on a listener until stop is called.
func (l Lead) Serve(listener net.Listener, as Identity) (stop func()) {
	routes := http.NewServeMux()
	routes.Handle("GET /runs/{run}/candidate", l.admitted(sendCandidate))
	routes.Handle("GET /runs/{run}/images/{id}", l.admitted(sendImage))
	routes.Handle("GET /runs/{run}/trials/{number}", l.admitted(l.sendTrial))
	routes.Handle("PUT /runs/{run}/trials/{number}", l.admitted(l.takeResult))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(tls.NewListener(listener, as.serverConfig())) }()
	return func() { _ = server.Close() }
}

func (l Lead) admitted(handle func(http.ResponseWriter, *http.Request, *store.Run) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var keys []string
		run, err := l.Store.Lookup(r.PathValue("run"))
		if err == nil {
			keys, _ = run.Assistants()
		}
		if !slices.Contains(keys, fingerprint(r.TLS.PeerCertificates[0])) {
			http.Error(w, "no such run has this assistant", http.StatusForbidden)
		} else if err := handle(w, r, run); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func sendCandidate(w http.ResponseWriter, _ *http.Request, run *store.Run) error {
	built, builtErr := commit.Built(run).Require()
	key, keyErr := home.Key(run.HashKey())
	if err := errors.Join(builtErr, keyErr); err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(candidate{Images: built.Images, HashKey: key})
}

func sendImage(w http.ResponseWriter, r *http.Request, run *store.Run) error {
	built, err := commit.Built(run).Require()
	for _, one := range built.Images {
		if filepath.Base(one.Tarball) == r.PathValue("id") {
			http.ServeFile(w, r, one.Tarball)
			return nil
		}
	}
	return errors.Join(err, errors.New("the run has no such image"))
}

func (l Lead) trial(r *http.Request, run *store.Run) (name string, text []byte, err error) {
	number, err := strconv.Atoi(r.PathValue("number"))
	if err == nil {
		text, err = l.Trial(r.Context(), run.Run, number)
	}
	return api.TrialName(number), text, err
}

func (l Lead) sendTrial(w http.ResponseWriter, r *http.Request, run *store.Run) error {
	_, text, err := l.trial(r, run)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func (l Lead) takeResult(w http.ResponseWriter, r *http.Request, run *store.Run) error {
	name, _, err := l.trial(r, run)
	if err != nil {
		return err
	}
	var left result
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxResult)).Decode(&left); err != nil {
		return err
	}
	return errors.Join(run.Traffic(name).Save(left.Traffic), run.Record(api.ExperimentID{Scenario: name}).Save(left.Record))
}
