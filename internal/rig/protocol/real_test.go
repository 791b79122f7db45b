//go:build real && linux

package protocol

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// large spans many chunks and frames.
var large = strings.Repeat("secret", 50_000)

func TestRealHTTP(t *testing.T) {
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP/", version), func(t *testing.T) {
			var protocols http.Protocols
			protocols.SetHTTP1(version == 1)
			protocols.SetUnencryptedHTTP2(version == 2)
			var stored atomic.Bool
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, version, r.ProtoMajor)
				_, _ = io.Copy(io.Discard, r.Body)
				if r.Method == http.MethodPut {
					stored.Store(true)
					w.WriteHeader(http.StatusCreated)
				}
				_, _ = io.WriteString(w, large)
			}))
			server.Config.Protocols = &protocols
			server.Start()
			defer server.Close()
			p := newTap(t, server.Listener.Addr().String())
			client := &http.Client{Transport: &http.Transport{Protocols: &protocols, ExpectContinueTimeout: patience}}
			defer client.CloseIdleConnections()

			url := "http://" + p.address + "/orders/17?key=secret"
			fetch(t, client, http.MethodHead, url, nil, nil)
			p.gate(t, "PUT /orders/:id", stored.Load, func() {
				fetch(t, client, http.MethodPut, url, io.MultiReader(strings.NewReader(large)), http.Header{"Expect": {"100-continue"}})
			})
			fetch(t, client, http.MethodGet, url, nil, http.Header{"Cookie": {large[:60_000]}})
			p.expect(t, "http HEAD /orders/:id = 200", "http PUT /orders/:id = 201", "http GET /orders/:id = 200")
		})
	}
}

func fetch(t *testing.T, client *http.Client, method, url string, body io.Reader, header http.Header) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
}

func TestRealTLS(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			var served atomic.Bool
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				served.Store(true)
				_, _ = io.WriteString(w, large)
			}))
			defer server.Close()
			p, client := newTap(t, server.Listener.Addr().String()), server.Client()
			client.Transport.(*http.Transport).TLSClientConfig.MaxVersion = version
			get := func() { fetch(t, client, http.MethodGet, "https://"+p.address, nil, nil) }
			p.gate(t, "turn", served.Load, get)
			get()
			client.CloseIdleConnections()
			p.expect(t, "tls turn = ok", "tls turn = ok")
		})
	}
}

func TestRealGRPC(t *testing.T) {
	var placed atomic.Bool
	// The server sends its headers at once, and acts only when the client has seen them and sent an order.
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); method == "/shop.v2.Orders/Refuse" {
			return status.Error(codes.Unavailable, "secret")
		}
		var order wrapperspb.StringValue
		_ = stream.SendHeader(nil)
		if err := stream.RecvMsg(&order); err != nil {
			return err
		}
		placed.Store(true)
		return stream.SendMsg(&order)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := listen(t)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	p := newTap(t, listener.Addr().String())
	client, err := grpc.NewClient(p.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = client.Close() }()
	open := func(ctx context.Context) grpc.ClientStream {
		stream, err := client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, "/shop.v2.Orders/Place")
		require.NoError(t, err)
		_, err = stream.Header()
		require.NoError(t, err)
		return stream
	}

	ctx, order := t.Context(), wrapperspb.String(large)
	_, err = grpc_health_v1.NewHealthClient(client).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	p.gate(t, "POST /shop.v2.Orders/Place", placed.Load, func() {
		stream := open(ctx)
		require.NoError(t, stream.SendMsg(order))
		require.NoError(t, stream.RecvMsg(order))
	})
	require.NoError(t, client.Invoke(ctx, "/shop.v2.Orders/Place", order, order))
	require.Error(t, client.Invoke(ctx, "/shop.v2.Orders/Refuse", wrapperspb.String("a"), order))
	cancelled, cancel := context.WithCancel(ctx)
	open(cancelled)
	cancel()
	p.expect(t, "grpc POST /shop.v2.Orders/Place = OK", "grpc POST /shop.v2.Orders/Place = OK",
		"grpc POST /shop.v2.Orders/Refuse = UNAVAILABLE", "grpc POST /shop.v2.Orders/Place = reset")
}

func TestRealPostgres(t *testing.T) {
	ctx, data := t.Context(), t.TempDir()
	output, err := program(t, "initdb", "-D", data, "--username=me", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8").CombinedOutput()
	require.NoError(t, err, "%s", output)
	connect := func(ctx context.Context, address string) (*pgx.Conn, error) {
		return pgx.Connect(ctx, "postgres://me@"+address+"/postgres?sslmode=prefer")
	}
	var direct *pgx.Conn
	p := newTap(t, serve(t, func(ctx context.Context, address string) (err error) {
		direct, err = connect(ctx, address)
		return err
	}, "postgres", "-D", data, "-F", "-k", "", "-h", "127.0.0.1", "-p"))
	_, err = direct.Exec(ctx, "CREATE TABLE outputs (job int UNIQUE DEFERRABLE INITIALLY DEFERRED, result text)")
	require.NoError(t, err)
	db, err := connect(ctx, p.address)
	require.NoError(t, err)
	require.NoError(t, db.Ping(ctx))

	const insert = "INSERT INTO outputs VALUES ($1, $2)"
	for job, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe,
		pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		summary := insert
		if mode == pgx.QueryExecModeSimpleProtocol {
			summary = "INSERT INTO outputs VALUES ( ? , ? )"
		}
		p.gate(t, summary, func() (committed bool) {
			assert.NoError(t, direct.QueryRow(ctx, "SELECT count(*) > 0 FROM outputs WHERE job = $1", job).Scan(&committed))
			return committed
		}, func() {
			_, err := db.Exec(ctx, insert, mode, job, "it's secret")
			require.NoError(t, err)
		})
		p.expect(t, "postgres "+summary+" = ok")
	}

	_, err = db.Exec(ctx, insert, 0, large)
	require.Error(t, err, "the deferred constraint fails at the commit")
	var batch pgx.Batch
	batch.Queue("SELECT repeat('a', 100000)")
	batch.Queue("SELECT 1 / $1", 0)
	batch.Queue("DELETE FROM outputs")
	require.Error(t, db.SendBatch(ctx, &batch).Close())
	p.expect(t, "postgres "+insert+" = error 23505",
		"postgres SELECT repeat(?, ?) = ok", "postgres SELECT ? / $1 = error 22012", "postgres DELETE FROM outputs = skipped")

	require.NoError(t, pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"outputs"}, []string{"result"}, pgx.CopyFromRows([][]any{{large}}))
		return err
	}))
	_, err = db.Exec(ctx, "LISTEN jobs; NOTIFY jobs, 'secret'")
	require.NoError(t, err)
	p.expect(t, "postgres begin = ok", `postgres copy "outputs" ( "result" ) from stdin binary = ok`, "postgres commit = ok",
		"postgres LISTEN jobs; NOTIFY jobs, ? = ok", "postgres NOTIFY jobs = ok")
}

func TestRealRedis(t *testing.T) {
	ctx := t.Context()
	connect := func(address string, version int) *goredis.Client {
		client := goredis.NewClient(&goredis.Options{Addr: address, Protocol: version})
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	address := serve(t, func(ctx context.Context, address string) error { return connect(address, 3).Ping(ctx).Err() },
		"redis-server", "--save", "", "--bind", "127.0.0.1", "--port")
	direct := connect(address, 3)
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", version), func(t *testing.T) {
			p, key := newTap(t, address), t.Name()
			client := connect(p.address, version)
			p.gate(t, "SET", func() bool { return direct.Exists(ctx, key).Val() == 1 }, func() {
				require.NoError(t, client.Set(ctx, key, large, 0).Err())
			})
			pipeline := client.Pipeline()
			pipeline.Get(ctx, key)
			pipeline.Get(ctx, "missing")
			pipeline.LPush(ctx, key, "a")
			_, err := pipeline.Exec(ctx)
			require.Error(t, err)
			transaction := client.TxPipeline()
			transaction.HSet(ctx, "hash", "a", "b")
			transaction.HGetAll(ctx, "hash")
			_, err = transaction.Exec(ctx)
			require.NoError(t, err)
			p.expect(t, "redis SET = ok", "redis GET = ok", "redis GET = nil", "redis LPUSH = error WRONGTYPE",
				"redis MULTI = ok", "redis HSET = queued", "redis HGETALL = queued", "redis EXEC = ok")

			channels := client.Subscribe(ctx, "a", "b")
			defer func() { _ = channels.Close() }()
			p.expect(t, "redis SUBSCRIBE = ok")
			require.NoError(t, channels.Ping(ctx))
			require.NoError(t, direct.Publish(ctx, "b", large).Err())
			_, err = channels.ReceiveMessage(ctx)
			require.NoError(t, err)
			require.NoError(t, channels.Unsubscribe(ctx))
			p.expect(t, "redis MESSAGE = ok", "redis UNSUBSCRIBE = ok")
		})
	}
}

func TestRealNATS(t *testing.T) {
	ctx := t.Context()
	var direct *natsgo.Conn
	p := newTap(t, serve(t, func(_ context.Context, address string) (err error) {
		direct, err = natsgo.Connect(address)
		return err
	}, "nats-server", "--jetstream", "--store_dir", t.TempDir(), "--addr", "127.0.0.1", "--port"))
	defer direct.Close()
	client, err := natsgo.Connect(p.address)
	require.NoError(t, err)
	defer client.Close()

	_, err = direct.Subscribe("prices.*", func(m *natsgo.Msg) { _ = m.Respond(m.Data) })
	require.NoError(t, err)
	require.NoError(t, direct.Flush())
	_, err = client.Request("prices.17", []byte(large), patience)
	require.NoError(t, err)
	_, err = client.Request("nobody", nil, patience)
	require.ErrorIs(t, err, natsgo.ErrNoResponders)
	_, err = client.SubscribeSync("news.>")
	require.NoError(t, err)
	require.NoError(t, client.Publish("news.42", nil))
	p.expect(t, "nats PUB prices.:id = ok", "nats PUB nobody = 503", "nats SUB news.> = ok", "nats PUB news.:id = ok", "nats MSG news.:id = ok")

	admin, err := jetstream.New(direct)
	require.NoError(t, err)
	stream, err := admin.CreateStream(ctx, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs"}})
	require.NoError(t, err)
	js, err := jetstream.New(client)
	require.NoError(t, err)
	p.gate(t, "PUB jobs", func() bool {
		_, err := stream.GetMsg(ctx, 1)
		return err == nil
	}, func() {
		_, err := js.Publish(ctx, "jobs", []byte(large), jetstream.WithMsgID("secret"))
		require.NoError(t, err)
	})
	_, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "worker"})
	require.NoError(t, err)
	consumer, err := js.Consumer(ctx, "JOBS", "worker")
	require.NoError(t, err)
	job, err := consumer.Next()
	require.NoError(t, err)
	require.NoError(t, job.InProgress())
	require.NoError(t, job.DoubleAck(ctx))
	none, err := consumer.FetchNoWait(1)
	require.NoError(t, err)
	require.Nil(t, <-none.Messages())
	p.expect(t, "nats PUB jobs = ok", "nats PUB $JS.API.CONSUMER.INFO.JOBS.worker = ok", "nats MSG jobs = ok",
		"nats PUB $JS.ACK.JOBS.worker.:id.:id.:id.:id.:id = ok")
}
