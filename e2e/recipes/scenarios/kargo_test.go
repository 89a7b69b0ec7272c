//go:build scenarios

package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/internal/kube"
	"initbox/e2e/internal/lab"
)

// kargo is the controller, with an API server of its own.
type kargo struct {
	t          *testing.T
	api        *kube.APIServer
	controller *lab.Box
}

const kargoAPI = "/apis/kargo.akuity.io/v1alpha1"

func startKargo(t *testing.T, c container) *kargo {
	lab.Need(t, "git", "ssh")
	k := &kargo{t: t, api: kube.Start(t)}
	k.create("", `{apiVersion: v1, kind: Namespace, metadata: {name: kargo}}`)
	for _, kind := range []string{"Warehouse", "Freight", "Stage", "Promotion", "ProjectConfig"} {
		k.api.Define(t, "kargo.akuity.io", kind, true)
	}
	p := newPod(t, map[string]string{"bin/kargo": "-> " + upstream(t, "E2E_KARGO"), "kubeconfig": k.api.Kubeconfig()})
	k.controller, _ = p.start(kargoUser, roomy, c, []string{"/run/bin/kargo", "controller"},
		strings.Fields("KUBECONFIG=/run/kubeconfig ARGOCD_INTEGRATION_ENABLED=false ROLLOUTS_INTEGRATION_ENABLED=false"))
	return k
}

func (k *kargo) create(namespace, format string, args ...any) {
	k.api.Add(k.t, namespace, fmt.Sprintf(format, args...))
}

func (k *kargo) subscribe(warehouse, url string) {
	if strings.HasPrefix(url, "ssh:") { // Without a key, Kargo's ssh does not even connect. No remote gets as far as asking for it.
		k.create("kargo", `{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {kargo.akuity.io/cred-type: git}},
			stringData: {repoURL: %q, sshPrivateKey: unused}}`, warehouse, url)
	}
	k.create("kargo", `{apiVersion: kargo.akuity.io/v1alpha1, kind: Warehouse, metadata: {name: %s}, spec: {
		interval: 5m, freightCreationPolicy: Manual,
		subscriptions: [{git: {repoURL: %q, commitSelectionStrategy: NewestFromBranch, discoveryLimit: 1}}]}}`, warehouse, url)
}

// shows returns whether a Warehouse holds a text, such as a commit that the controller has found.
func (k *kargo) shows(warehouse, text string) func() bool {
	return func() bool {
		content, err := k.api.Request(http.MethodGet, kargoAPI+"/namespaces/kargo/warehouses/"+warehouse, nil)
		lab.Must(k.t, err)
		return strings.Contains(string(content), text)
	}
}

func TestKargosZombiesFromFailedClones(t *testing.T) {
	showsZombies(t, kargoRecipe, func(t *testing.T, c container) *lab.Box {
		k := startKargo(t, c)
		for n := range 5 {
			name := fmt.Sprint("refused", n)
			k.subscribe(name, refusing(name).url)
			k.controller.Until("the clone has failed", k.shows(name, "Connection refused"))
		}
		return k.controller
	})
}

func TestKargosHungRemotes(t *testing.T) {
	const workers, limit = 4, 3 * time.Second
	healthy := newRemote(t, oneManifest())
	// hangAllWorkers adds the Warehouse "healthy" when each worker waits for a silent remote.
	hangAllWorkers := func(t *testing.T, c container) *kargo {
		k, silent := startKargo(t, c), newSilentHost(t)
		for n := range workers {
			k.subscribe(fmt.Sprint("silent", n), fmt.Sprintf("ssh://git@%s/%d.git", silent.address, n))
		}
		k.controller.Until("all workers hang", func() bool { return silent.open.Load() == workers })
		k.subscribe("healthy", healthy.url)
		return k
	}
	withoutInitbox(t, "they stop every Warehouse", func(t *testing.T, c container) {
		k := hangAllWorkers(t, c)
		time.Sleep(3 * limit) // No event says that nothing will happen.
		if k.shows("healthy", healthy.commit)() || k.controller.Count(lab.Alive("ssh")) != workers {
			t.Errorf("the controller is not stuck: %v", k.controller.Processes())
		}
	})
	t.Run("the preset ends their gits", func(t *testing.T) {
		k := hangAllWorkers(t, kargoRecipe(t).with(fmt.Sprint("INITBOX_STUCK_AFTER=", limit)))
		k.controller.Until("the healthy Warehouse has its commit", k.shows("healthy", healthy.commit))
		k.controller.Await(" git, which has made no progress").Await(" ssh, which came from a stuck git")
		counted := lab.SiteAt(t, "127.0.0.1:18100")
		k.controller.Until("they are counted", func() bool { return counted.Metrics()["initbox_stuck_ended_total"] >= workers })

		// The controller tries the silent remotes again, and that does not hold up a stop.
		k.controller.Until("a git hangs again", func() bool { return k.controller.Count(lab.Alive("ssh")) > 0 })
		k.controller.Signal(syscall.SIGTERM)
		t.Logf("the controller stopped with status %d", k.controller.Wait().Never("SIGKILL").Status)
	})
}
