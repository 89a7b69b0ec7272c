//go:build scenarios

package scenarios

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube"
	"initbox/e2e/internal/lab"
)

// cluster is Argo CD with its application controller, which syncs and prunes some Applications of one remote.
type cluster struct {
	*argoCD
	api     *kube.APIServer
	remote  *remote
	sidecar *lab.Box
	// podIsReady lets the controller's calls through to repo-server, as the pod's Service does.
	podIsReady atomic.Bool
	version    int
	// since is the API server's revision after the first sync, and hasPlugins says whether a plugin made that.
	since      string
	hasPlugins bool
}

var applications = []string{"payments", "search", "billing"}

const (
	argoAPI    = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/"
	configMaps = "/api/v1/namespaces/apps/configmaps"
)

// fillsIn is a plugin that no Application names. Taken for a plain directory, an Application has only its file
// plain.yaml, with the placeholder still in it. The controller would refuse to prune all of an Application.
func fillsIn(t *testing.T) plugin {
	p := pluginRecipe(t, "sed s/placeholder/filled/ plain.yaml; echo ---; cat source")
	p["discover"] = engine.Object{"fileName": "source"}
	return p
}

// startCluster returns after the first sync. If sidecar is nil, there is no plugin.
func startCluster(t *testing.T, server container, sidecar *container, timeLimit, period time.Duration) *cluster {
	c := &cluster{argoCD: startArgoCD(t, server), api: kube.Start(t), hasPlugins: sidecar != nil}
	if c.hasPlugins {
		c.sidecar, _ = c.startSidecar(*sidecar, fillsIn(t), roomy)
	}
	c.podIsReady.Store(true)
	c.remote = newRemote(t, c.files())
	c.configure()
	lab.Must(t, os.WriteFile(c.dir+"/kubeconfig", []byte(c.api.Kubeconfig()), 0o644))
	c.start(argoUser, roomy, container{}, strings.Fields(fmt.Sprintf(`/run/bin/argocd-application-controller --kubeconfig=/run/kubeconfig -n argocd
		--repo-server=%s --repo-server-plaintext --repo-server-timeout-seconds=%.0f --app-resync=%.0f --app-resync-jitter=0 --metrics-port=%s`,
		serve(t, c.forward), timeLimit.Seconds(), period.Seconds(), lab.FreePort(t))), []string{c.redis})
	lab.Eventually(t, "the first sync is done", c.isSynced)
	c.since = fmt.Sprint(engine.At(c.get(configMaps), "metadata/resourceVersion"))
	return c
}

func (c *cluster) files() map[string]string {
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %s}\n"
	files := map[string]string{}
	for _, app := range applications {
		files[app+"/plain.yaml"] = fmt.Sprintf(manifest, app+"-plain", "placeholder")
		other := app + "/source"
		if !c.hasPlugins {
			other += ".yaml"
		}
		files[other] = fmt.Sprintf(manifest, app, fmt.Sprint("v", c.version))
	}
	return files
}

func (c *cluster) configure() {
	add := func(namespace, format string, args ...any) { c.api.Add(c.t, namespace, fmt.Sprintf(format, args...)) }
	for _, name := range []string{"argocd", "apps"} {
		add("", `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
	}
	for _, kind := range []string{"Application", "AppProject"} {
		c.api.Define(c.t, "argoproj.io", kind, false)
	}
	const ours = "labels: {app.kubernetes.io/part-of: argocd}"
	add("argocd", `{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, %s},
		data: {resource.inclusions: '[{apiGroups: [""], kinds: [ConfigMap], clusters: ["*"]}]'}}`, ours)
	add("argocd", `{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, %s}, stringData: {server.secretkey: unused}}`, ours)
	access := engine.Document(c.t, c.api.Kubeconfig(), "")
	server := engine.At(access, "clusters/0/cluster/server")
	add("argocd", `{apiVersion: v1, kind: Secret, metadata: {name: cluster, labels: {argocd.argoproj.io/secret-type: cluster}},
		stringData: {name: test, server: %q, config: '{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}'}}`,
		server, engine.At(access, "users/0/user/token"), engine.At(access, "clusters/0/cluster/certificate-authority-data"))
	add("argocd", `{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default},
		spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`)
	for _, app := range applications { // A prune in the foreground would need the garbage collector.
		add("argocd", `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s}, spec: {
			project: default, source: {repoURL: %q, path: %[1]s, targetRevision: main}, destination: {server: %[3]q, namespace: apps},
			syncPolicy: {automated: {prune: true}, syncOptions: [PrunePropagationPolicy=background]}}}`, app, c.remote.url, server)
	}
}

// forward is the Service. A copy ends with an error when either side goes away.
func (c *cluster) forward(client net.Conn) {
	if !c.podIsReady.Load() {
		return
	}
	server, err := net.Dial("tcp", "127.0.0.1:"+c.port)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (c *cluster) get(path string) engine.Object {
	body, err := c.api.Request(http.MethodGet, path, nil)
	lab.Must(c.t, err)
	return engine.Document(c.t, string(body), "")
}

// release pushes a new version.
func (c *cluster) release() {
	c.version++
	c.remote.push(c.files())
	c.refresh()
}

// refresh does what a webhook would.
func (c *cluster) refresh() {
	for _, app := range applications {
		_, err := c.api.Request(http.MethodPatch, argoAPI+app, []byte(`{"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}`))
		lab.Must(c.t, err)
	}
}

// synced counts the Applications whose ConfigMap has the last version.
func (c *cluster) synced() (count int) {
	for _, item := range engine.Items(c.get(configMaps), "items") {
		if engine.At(item, "data/value") == fmt.Sprint("v", c.version) {
			count++
		}
	}
	return count
}

func (c *cluster) isSynced() bool { return c.synced() == len(applications) }

// damage lists each ConfigMap that was pruned or overwritten since the first sync, even if a later sync has mended it.
func (c *cluster) damage() (all []string) {
	history, err := c.api.Request(http.MethodGet, configMaps+"?watch=1&timeoutSeconds=1&resourceVersion="+c.since, nil)
	lab.Must(c.t, err)
	for line := range strings.Lines(string(history)) {
		var event engine.Object
		lab.Must(c.t, json.Unmarshal([]byte(line), &event))
		switch name := engine.At(event, "object/metadata/name"); {
		case event["type"] == "ERROR":
			c.t.Fatalf("the history is lost: %s", line)
		case event["type"] == "DELETED":
			all = append(all, fmt.Sprint("pruned ", name))
		case c.hasPlugins && engine.At(event, "object/data/value") == "placeholder":
			all = append(all, fmt.Sprint("overwrote ", name))
		}
	}
	return all
}

func (c *cluster) expectNoDamage() {
	c.t.Helper()
	if damage := c.damage(); len(damage) > 0 {
		c.t.Errorf("Argo CD %s", strings.Join(damage, ", "))
	}
}

func (c *cluster) awaitPrune() {
	c.t.Helper()
	lab.Eventually(c.t, "something is pruned", func() bool { return strings.Contains(fmt.Sprint(c.damage()), "pruned") })
	c.t.Log(c.damage())
}
