package scenarios

import (
	"reflect"
	"strings"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

const useExec = "run a client in an exec probe"

var (
	clientCertificate = lack("cert key client_cert client_key", "a client certificate", useExec)
	verifyCertificate = lack("ca cacert insecure insecure_skip_verify verify sslmode", "checking the server's certificate", "remove the key, since any certificate is accepted")
)

// unsupported lists what people ask for and Shakedown lacks, with the nearest thing that it has.
var unsupported = map[reflect.Type][]strictyaml.Unsupported{
	reflect.TypeFor[Probe](): {
		lack("tcp udp dns websocket ws redis mongo mongodb kafka nats amqp mqtt s3 kubernetes logs browser", "this kind of probe", useExec),
		lack("graphql", "this kind of probe", "send the query as the json of an http probe"),
		lack("postgres postgresql mysql mariadb", "this kind of probe", "write sql, with its engine"),
		lack("retry retries", "sending a probe again", "an action is sent once, and an observe probe at every observation"),
	},
	reflect.TypeFor[HTTPProbe](): {
		lack("body text data multipart file files", "a body other than json or form", "use one of those, or "+useExec),
		clientCertificate, verifyCertificate,
	},
	reflect.TypeFor[GRPCProbe](): {
		lack("proto protos import_paths", "reading .proto sources", "give descriptors a file made by `protoc --include_imports -o FILE`"),
		lack("messages stream", "sending a stream of messages", useExec),
		clientCertificate, verifyCertificate,
	},
	reflect.TypeFor[SQLProbe](): {
		lack("url dsn", "a connection string", "give engine, address, database, user and password"),
		lack("queries transaction", "more than one statement", "give each a probe of its own"),
		lack("each pod", "choosing a pod", "give the pod a Service of its own, or "+useExec),
		clientCertificate, verifyCertificate,
	},
	reflect.TypeFor[ExecProbe](): {
		lack("each", "running a command in every pod", "write one probe for each, and name its pod"),
		lack("stdin env", "giving a command input or variables", "run it through a shell, as in [sh, -c, LINE]"),
	},
	reflect.TypeFor[Witness](): {
		lack("grpc proto smtp tcp websocket", "a witness that speaks anything but HTTP", "deploy a stand-in with the application"),
		lack("tls cert key ca", "a certificate of the witness's own", "list its names under hosts, and it is given one that the pods trust"),
	},
	reflect.TypeFor[Response](): {
		lack("body text xml file", "a body other than json or events", "use one of those"),
	},
	reflect.TypeFor[Callback](): {
		lack("sign signature secret hmac", "signing a callback", "turn the application's check off with a patch, or send a fixed token in headers"),
		lack("times copies", "repeating a callback in every scenario", "give a scenario a callback fault with copies"),
	},
	reflect.TypeFor[Fault](): {
		lack("loss corrupt duplicate reorder", "harming single packets", "use a partition, or a network fault with a toxic"),
	},
	reflect.TypeFor[Repeat](): {
		lack("concurrency workers users ramp stages", "a load other than one at a fixed rate", "set the rate with every"),
	},
}

var several = map[reflect.Type]string{
	reflect.TypeFor[Fault](): "give each a name under faults",
	reflect.TypeFor[Gate]():  "give each a fault of its own under faults",
	reflect.TypeFor[Toxic](): "give each a fault of its own under faults",
}

func lack(keys, feature, remedy string) strictyaml.Unsupported {
	return strictyaml.Unsupported{Keys: strings.Fields(keys), Feature: feature, Remedy: remedy}
}
