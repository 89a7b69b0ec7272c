package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"initbox/e2e/internal/kube/client"
)

type warehouse struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Subscriptions []struct{ Git struct{ RepoURL string } }
	}
}

const kargoAPI = "/apis/kargo.akuity.io/v1alpha1"

// runKargo clones the repository of each Warehouse, again and again. Like Kargo's controller, it
//   - has four workers, and sets git no time limit;
//   - gives git no variable but HOME, and reaps only its own children;
//   - on SIGTERM signals git at once, waits up to 10 s, and exits 1.
func runKargo() {
	const workers = 4
	kubeconfig, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	must(err)
	api, err := client.FromKubeconfig(kubeconfig)
	must(err)
	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)

	// Workers that wait for a free place get it in their order of arrival, as from a queue.
	places, known := make(chan struct{}, workers), map[string]bool{}
	var running sync.WaitGroup
	for stopping.Err() == nil {
		for _, w := range listWarehouses(api) {
			if known[w.Metadata.Name] {
				continue
			}
			known[w.Metadata.Name] = true
			running.Go(func() {
				for stopping.Err() == nil {
					places <- struct{}{}
					report(api, w, discover(stopping, w))
					<-places
					time.Sleep(time.Second)
				}
			})
		}
		time.Sleep(100 * time.Millisecond)
	}
	running.Wait()
	log.Fatal("stopped")
}

func listWarehouses(api *client.Client) []warehouse {
	body, err := api.Request(http.MethodGet, kargoAPI+"/warehouses", nil)
	must(err)
	var list struct{ Items []warehouse }
	must(json.Unmarshal(body, &list))
	return list.Items
}

// discover returns the newest commit of a Warehouse's repository, or git's complaint.
func discover(stopping context.Context, w warehouse) string {
	home, err := os.MkdirTemp("", "repo-")
	must(err)
	defer func() { must(os.RemoveAll(home)) }()
	var output []byte
	for _, args := range [][]string{{"clone", w.Spec.Subscriptions[0].Git.RepoURL, "repo"}, {"-C", "repo", "rev-parse", "HEAD"}} {
		cmd := exec.CommandContext(stopping, "git", args...)
		cmd.Dir, cmd.Env, cmd.WaitDelay = home, []string{"HOME=" + home}, 10*time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		if output, err = cmd.CombinedOutput(); err != nil {
			break
		}
	}
	return string(output)
}

func report(api *client.Client, w warehouse, message string) {
	patch, err := json.Marshal(map[string]any{"status": map[string]string{"message": message}})
	must(err)
	_, err = api.Request(http.MethodPatch, kargoAPI+"/namespaces/"+w.Metadata.Namespace+"/warehouses/"+w.Metadata.Name+"/status", patch)
	must(err)
}
