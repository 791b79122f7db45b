package compose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

type files = treetest.Files

var shop = files{
	".env":           "TAG=7\n",
	"web.env":        "PRICE='$(five)'\n",
	"web/Dockerfile": "FROM scratch AS release\nEXPOSE 8000\n",
	"init.sql":       "select 1",
	"compose.yaml": `services:
  web:
    build: {context: web, target: release, args: {MODE: fast}}
    env_file: web.env
    environment: [HOME]
    volumes: [./web:/app]
    depends_on: {migrate: {condition: service_completed_successfully}}
  migrate:
    image: migrate
    depends_on: {my_db: {condition: service_healthy}}
  my_db:
    image: postgres:${TAG}
    healthcheck: {test: pg_isready, interval: 5s}
    volumes: [data:/var/lib/data, ./init.sql:/init/first.sql]
  debug:
    image: busybox
    profiles: [tools]
volumes: {data: {}}
`,
}

func translate(t *testing.T, source scenarios.Compose, sets ...files) (map[string]manifest.Object, error) {
	t.Helper()
	tree, err := worktree.Open(t.Context(), treetest.New(t, sets...))
	require.NoError(t, err)
	source.Files = append([]string{"compose.yaml"}, source.Files...)
	objects, err := Objects(t.Context(), tree, source)
	named := map[string]manifest.Object{}
	for _, o := range objects {
		named[o.String()] = o
	}
	return named, err
}

func containerOf(t *testing.T, o manifest.Object) corev1.Container {
	t.Helper()
	template, err := o.Template()
	require.NoError(t, err)
	return template.Spec.Containers[0]
}

func TestServicesBecomeObjects(t *testing.T) {
	objects, err := translate(t, scenarios.Compose{}, shop)
	require.NoError(t, err)
	var order []string
	for name, o := range objects {
		order = append(order, fmt.Sprint(name, " ", o.Wave, " ", o.Awaited, " ", o.Flaws))
	}
	require.ElementsMatch(t, []string{
		"persistentvolumeclaim/data 0 false []", "configmap/files-init-sql 0 false []", "service/my-db 0 false []", "service/web 0 false []",
		"deployment/my-db 0 true []", "job/migrate 1 true []", "deployment/web 2 false []",
	}, order)
	require.Equal(t, []string{"my_db"}, objects["service/my-db"].Aliases)
	require.Equal(t, &scenarios.Image{Dockerfile: "web/Dockerfile", Context: "web", Target: "release", Args: map[string]string{"MODE": "fast"}}, objects["deployment/web"].Recipe)

	web, db := containerOf(t, objects["deployment/web"]), containerOf(t, objects["deployment/my-db"])
	require.Equal(t, []corev1.EnvVar{{Name: "PRICE", Value: "$$(five)"}}, web.Env, "this machine's HOME must stay out")
	require.Equal(t, 8000, web.ReadinessProbe.TCPSocket.Port.IntValue())
	require.Empty(t, web.VolumeMounts)
	require.Equal(t, "postgres:7", db.Image)
	require.Equal(t, []string{"/bin/sh", "-c", "pg_isready"}, db.ReadinessProbe.Exec.Command)
	require.Nil(t, db.LivenessProbe)
	require.Len(t, db.VolumeMounts, 2)
}

func TestProfilesOverridesAndAnotherEnvFile(t *testing.T) {
	objects, err := translate(t, scenarios.Compose{Files: []string{"more.yaml"}, Profiles: []string{"tools"}, EnvFile: "example.env"}, shop,
		files{"more.yaml": "services: {web: {deploy: {replicas: 3}}}", "example.env": "\ufeffTAG=8\r\n"})
	require.NoError(t, err)
	require.Contains(t, objects, "deployment/debug")
	require.Equal(t, "postgres:8", containerOf(t, objects["deployment/my-db"]).Image)
	require.EqualValues(t, 3, manifest.Objects{objects["deployment/web"]}.Workloads()[0].Replicas)

	_, err = translate(t, scenarios.Compose{Profiles: []string{"tool"}}, shop)
	require.ErrorContains(t, err, `did you mean "tools"`)
}

func TestEachBuildHasAnImageOfItsOwn(t *testing.T) {
	objects, err := translate(t, scenarios.Compose{}, shop, files{"compose.yaml": `services:
  web: {image: "acme/shop:web", build: {context: web, target: release}}
  worker: {image: "acme/shop:worker", build: web}
  clock: {image: "acme/shop:worker"}
  redis: {build: web}
  cache: {image: "redis:7"}
  first: {image: same, build: web}
  second: {image: same, build: web}`})
	require.NoError(t, err)
	for name, image := range map[string]string{"web": "app-web", "worker": "app-worker", "clock": "app-worker", "redis": "app-redis", "cache": "redis:7", "second": "same"} {
		require.Equal(t, image, containerOf(t, objects["deployment/"+name]).Image, name)
	}
}

func TestWhatWorksUnderDockerCanBecomeReady(t *testing.T) {
	objects, err := translate(t, scenarios.Compose{}, shop, files{"storage/.keep": "", "web/src/large": strings.Repeat("x", 1<<20), "compose.yaml": `services:
  worker: {build: web, command: work, volumes: ["${PWD}/storage:/storage", "./web/src:/app/src"], depends_on: [proxy]}
  proxy: {image: proxy, network_mode: bridge, healthcheck: {test: wget worker}}
  seed: {build: web, restart: "no"}`})
	require.NoError(t, err)
	for name, o := range objects {
		require.Empty(t, o.Flaws, name)
	}
	require.Nil(t, containerOf(t, objects["deployment/worker"]).ReadinessProbe)
	require.False(t, objects["deployment/proxy"].Awaited)
	require.Contains(t, objects, "job/seed")
	require.Contains(t, objects, "persistentvolumeclaim/host-storage")
}

func TestWhatCannotBeCarriedOverIsRefusedByName(t *testing.T) {
	for text, field := range map[string]string{
		"network_mode: host": "network_mode", "devices: [/dev/fuse]": "devices", "user: postgres": "user", "stop_signal: SIGINT": "stop_signal",
		"volumes: [/var/run/docker.sock:/docker.sock]": "volumes[0]", "volumes: [../outside:/data]": "volumes[0]",
		"build: {context: ., ssh: [default]}": "build.ssh", "build: https://example.test/app.git": "build.context",
	} {
		objects, err := translate(t, scenarios.Compose{}, files{"../outside": "x", "compose.yaml": "services:\n  app:\n    image: app\n    " + text})
		require.NoError(t, err)
		flaws := objects["deployment/app"].Flaws
		require.Len(t, flaws, 1, text)
		require.Equal(t, "services.app."+field, flaws[0].Field)
	}
}

func TestNothingIsReadFromOutsideTheRepository(t *testing.T) {
	outside := files{"../outside.yaml": "services: {base: {image: app}}", "../outside.env": "A=b", "link.yaml": "-> ../outside.yaml"}
	for _, text := range []string{
		"include: [../outside.yaml]", "include: [link.yaml]", "include: [{path: inner.yaml, env_file: ../outside.env}]",
		"services: {app: {extends: {file: ../outside.yaml, service: base}}}", "services: {app: {image: app, env_file: ../outside.env}}",
	} {
		_, err := translate(t, scenarios.Compose{}, outside, files{"compose.yaml": text, "inner.yaml": "services: {app: {image: app}}"})
		require.ErrorContains(t, err, "leaves the repository", text)
	}
}
