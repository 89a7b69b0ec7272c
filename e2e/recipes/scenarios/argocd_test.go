//go:build scenarios

package scenarios

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/wire"
)

// argoCD is the pod of repo-server, with a Redis beside it.
type argoCD struct {
	pod
	server                 *lab.Box
	port, probePort, redis string
}

var pluginEnv = []string{"ARGOCD_PLUGINSOCKFILEPATH=/run/plugins"}

func startArgoCD(t *testing.T, c container) *argoCD {
	lab.Need(t, "git", "ssh", "gpg", "gpgconf", "bash")
	binary := "-> " + upstream(t, "E2E_ARGOCD")
	a := &argoCD{port: lab.FreePort(t), probePort: lab.FreePort(t), pod: newPod(t, map[string]string{
		"bin/argocd-repo-server":            binary,
		"bin/argocd-application-controller": binary,
		"argocd/argocd-cmp-server":          binary,
		"initbox/initbox":                   "-> " + lab.Bin + "/initbox",
		"bin/helm":                          "-> " + readable(t, lab.Which(t, "helm"), "helm"),
		"bin/sops":                          "-> " + readable(t, lab.Which(t, "sops"), "sops"),

		// repo-server calls these scripts of its image. No commit here is signed.
		"bin/gpg-wrapper.sh":        "-> " + lab.Which(t, "gpg"),
		"bin/git-verify-wrapper.sh": "-> " + lab.Which(t, "true"),
	})}
	a.addVolumes("plugins", "config", "keyring", "empty")
	redisPort := lab.FreePort(t)
	lab.Daemon(t, t.TempDir(), "redis-server", "--bind", "127.0.0.1", "--port", redisPort, "--save", "")
	a.redis = "REDIS_SERVER=127.0.0.1:" + redisPort
	a.startServer(c)
	return a
}

// startServer returns when repo-server is alive.
func (a *argoCD) startServer(c container) {
	a.server, _ = a.start(argoUser, roomy, c,
		[]string{"/run/bin/argocd-repo-server", "--port=" + a.port, "--metrics-port=" + a.probePort, "--client-ca-path="},
		append(strings.Fields(a.redis+` ARGOCD_REPO_SERVER_DISABLE_TLS=true
			ARGOCD_REPO_SERVER_LISTEN_ADDRESS=127.0.0.1 ARGOCD_REPO_SERVER_METRICS_LISTEN_ADDRESS=127.0.0.1
			ARGOCD_GNUPGHOME=/run/keyring ARGOCD_GPG_DATA_PATH=/run/empty ARGOCD_SSH_DATA_PATH=/run/empty
			ARGOCD_TLS_DATA_PATH=/run/empty ARGOCD_ASK_PASS_SOCK=/run/tmp/askpass.sock`), pluginEnv...))
	a.server.Until("repo-server is alive", a.passesLivenessProbe)
}

func (a *argoCD) passesLivenessProbe() bool {
	reply, err := http.Get("http://127.0.0.1:" + a.probePort + "/healthz?full=true")
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

// startSidecar returns when the plugin is there for repo-server.
func (a *argoCD) startSidecar(c container, p plugin, pidLimit int) (*lab.Box, lab.Cgroup) {
	lab.Must(a.t, os.WriteFile(a.dir+"/config/plugin.yaml", []byte(p.file(a.t)), 0o644))
	sidecar, cgroup := a.start(argoUser, pidLimit, c, []string{"/var/run/argocd/argocd-cmp-server", "--config-dir-path=/run/config"}, pluginEnv)
	sidecar.Until("the plugin has its socket", a.hasPlugin)
	return sidecar, cgroup
}

func (a *argoCD) hasPlugin() bool { return a.has("plugins/" + pluginName + ".sock") }

func (a *argoCD) has(file string) bool {
	_, err := os.Stat(a.dir + "/" + file)
	return err == nil
}

// application is rendered from the top of its remote. With no plugin named, Argo CD discovers the tool.
// The result is cached under its name and its commit.
type application struct {
	name, plugin string
	*remote
}

// render returns the number of an Application's manifests, as the application controller would ask for them.
func (a *argoCD) render(app application) (manifests int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lab.Deadline)
	defer cancel()
	all, err := wire.Render(ctx, "127.0.0.1:"+a.port, wire.Application{Name: app.name, URL: app.url, Commit: app.commit, Path: ".", Plugin: app.plugin})
	return len(all), err
}

// expect checks that a render succeeds with so many manifests.
func (a *argoCD) expect(app application, want int) {
	a.t.Helper()
	if got, err := a.render(app); got != want || err != nil {
		a.t.Errorf("%s has %d manifests, want %d; error: %v", app.name, got, want, err)
	}
}

// expectFailure checks that a render fails, for this reason.
func (a *argoCD) expectFailure(app application, reason string) {
	a.t.Helper()
	_, err := a.render(app)
	lab.Contains(a.t, fmt.Sprint(err), reason)
}
