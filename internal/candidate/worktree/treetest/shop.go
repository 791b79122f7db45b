package treetest

// Shop is a valid project: an API, a worker and a queue.
func Shop() Files {
	return Files{
		"shakedown.yaml": `version: 1
name: shop
ci: [{name: unit, run: make test}]
images:
  shop: {command: make image}
deploy:
  sources: [{manifests: deploy}]
workers: [deployment/worker]
links:
  queue: {from: deployment/worker, to: "redis:6379"}
operations:
  order:
    start:
      - http: {url: "http://api:8080/orders", json: {items: 3}, headers: {X-Key: opensesame}}
        save: {id: body.id}
    observe:
      - http: {url: "http://api:8080/orders/${id}"}
        fields: {state: body.state, retries: body.retries, failure_codes: body.codes}
      - exec: {target: statefulset/redis, command: [redis-cli, llen, orders]}
    terminal: state in ["done", "failed"]
    steady: {state: done, retries: {max: 2}, failure_codes: []}
protected: [e2e]
scenarios: [scenarios/*.yaml]
`,
		"scenarios/baseline.yaml": "version: 1\nname: baseline\nhypothesis: It works.\noperation: order\n",
		"scenarios/slow.yaml": `version: 1
name: slow
hypothesis: A slow queue is survived.
operation: order
fault:
  kind: network
  link: queue
  toxic: {type: latency, attributes: {latency: 750}}
control:
  patches: [{path: patches/impatient.yaml}]
  violates: [state]
`,
		"patches/impatient.yaml": `kind: Deployment
metadata: {name: worker}
spec: {template: {spec: {containers: [{name: worker, args: [--impatient]}]}}}
`,
		"e2e/order_test.py": "def test_order():\n    assert order()\n",
		"deploy/api.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - {name: api, image: "shop:1", readinessProbe: {httpGet: {path: /ready, port: 8080}}}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {selector: {app: api}, ports: [{port: 8080}]}
`,
		"deploy/worker.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 2
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers:
        - name: worker
          image: shop:1
          env: [{name: QUEUE, value: "redis://redis:6379/0"}]
          resources: {limits: {memory: 128Mi, cpu: 500m}}
          livenessProbe: {exec: {command: [alive]}}
`,
		"deploy/redis.yaml": `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      containers: [{name: server, image: "redis:7"}]
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec: {selector: {app: redis}, ports: [{port: 6379}]}
`,
	}
}
