package manifest

import (
	"net/netip"
	"testing"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/scenarios"
)

func TestALinkCarriesItsCallersConnectionsWhateverTheyDial(t *testing.T) {
	written := parse(t,
		deployment("worker", plain), deployment("api", plain), statefulSet("db", "3"),
		service("nats", "selector: {app: nats}, ports: [{port: 4222}, {port: 80, targetPort: 8222}, {port: 81, targetPort: routes}]"),
		service("db", "clusterIP: None, selector: {app: db}, ports: [{port: 5432, targetPort: 6432}]"),
	)
	models := scenarios.Address{Host: "models.example.com", Port: 443}
	inst := testInstrumentation()
	inst.Egress = []Endpoint{{Address: models, IPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}}
	inst.Project.Egress = []scenarios.Address{models}
	inst.Project.Witnesses = map[string]scenarios.Witness{"payments": {}}
	links := map[string]scenarios.Link{
		"consume": link("nats", 4222, worker), "monitor": link("nats.prod", 80, worker), "route": link("nats", 81, worker),
		"publish": link("nats", 4222, api), "store": link("db", 5432, worker, api), "peers": link("statefulset/db", 2380, worker),
		"pay": link("payments", 80, worker), "infer": link(models.Host, 443, worker),
	}
	nats := &network.Pod{Workload: "deployment/nats", Labels: map[string]string{"app": "nats"}, Ports: map[string]int{"routes": 6222}}
	db := &network.Pod{Workload: "statefulset/db", Labels: map[string]string{"app": "db"}}
	address := netip.MustParseAddrPort
	type route = network.Route
	for name, tt := range map[string]struct {
		caller scenarios.Workload
		route  route
		want   string
	}{
		"a Service that has chosen no pod": {worker, route{Service: "nats", Dialled: address("10.43.0.1:4222")}, "consume"},
		"its other port":                   {worker, route{Service: "nats", Dialled: address("10.43.0.1:80")}, "monitor"},
		"another Service for the pod":      {worker, route{Service: "alias", Dialled: address("10.43.0.2:1"), Callee: nats, Port: 4222}, "consume"},
		"the pod's address":                {worker, route{Callee: nats, Port: 4222}, "consume"},
		"a translated port":                {worker, route{Callee: nats, Port: 8222}, "monitor"},
		"the Service's port on the pod":    {worker, route{Callee: nats, Port: 80}, ""},
		"a named port":                     {worker, route{Callee: nats, Port: 6222}, "route"},
		"another caller":                   {api, route{Callee: nats, Port: 4222}, "publish"},
		"a caller with no such link":       {api, route{Callee: nats, Port: 8222}, ""},
		"another pod on the same port":     {worker, route{Callee: db, Port: 4222}, ""},
		"a pod of no workload":             {worker, route{Callee: &network.Pod{}, Port: 4222}, ""},
		"a headless Service":               {api, route{Callee: db, Port: 5432}, "store"},
		"a workload":                       {worker, route{Callee: db, Port: 2380}, "peers"},
		"a witness":                        {worker, route{Witness: "payments", Port: 80}, "pay"},
		"another witness":                  {worker, route{Witness: "mail", Port: 80}, ""},
		"a witness's other caller":         {api, route{Witness: "payments", Port: 80}, ""},
		"an outside host":                  {worker, route{Dialled: address("192.0.2.1:443")}, "infer"},
		"its other port outside":           {worker, route{Dialled: address("192.0.2.1:80")}, ""},
	} {
		tt.route.Caller, tt.route.Protocol = &network.Pod{Workload: tt.caller.String()}, network.TCP
		var carriers string
		for linkName, l := range links {
			if must(inst.Link(l, written))(t).Carries(tt.route) {
				carriers += linkName
			}
		}
		equal(t, name, tt.want, carriers)
	}
}
