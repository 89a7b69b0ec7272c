package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"initbox/e2e/internal/kube/client"
	"initbox/e2e/internal/wire"
)

type application struct {
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
	Spec struct {
		Source      struct{ RepoURL, Path, TargetRevision string }
		Destination struct{ Namespace string }
	}
}

// controller syncs Applications of ConfigMaps. Like Argo CD's application controller, it
//   - asks for a render at each resync, and when an Application has the annotation for a refresh;
//   - gives the call a time limit, and changes nothing after an error;
//   - prunes what a render lacks, unless the render is empty.
type controller struct {
	api               *client.Client
	applications      string
	repoServer        string
	timeLimit, resync time.Duration
}

func runApplicationController() {
	kubeconfig, namespace, repoServer := flag.String("kubeconfig", "", ""), flag.String("n", "", ""), flag.String("repo-server", "", "")
	timeLimit, resync := flag.Int("repo-server-timeout-seconds", 0, ""), flag.Int("app-resync", 0, "")
	flag.Bool("repo-server-plaintext", false, "")
	flag.Int("app-resync-jitter", 0, "")
	flag.Int("metrics-port", 0, "")
	flag.Parse()
	content, err := os.ReadFile(*kubeconfig)
	must(err)
	api, err := client.FromKubeconfig(content)
	must(err)
	c := controller{
		api, "/apis/argoproj.io/v1alpha1/namespaces/" + *namespace + "/applications/", *repoServer,
		time.Duration(*timeLimit) * time.Second, time.Duration(*resync) * time.Second,
	}
	var list struct{ Items []application }
	c.get(c.applications, &list)
	for _, app := range list.Items {
		go c.follow(app.Metadata.Name)
	}
	select {}
}

func (c controller) get(path string, into any) {
	body, err := c.api.Request(http.MethodGet, path, nil)
	must(err)
	must(json.Unmarshal(body, into))
}

func (c controller) follow(name string) {
	const refresh = "argocd.argoproj.io/refresh"
	var due time.Time
	synced := map[string]bool{}
	for range time.Tick(100 * time.Millisecond) {
		var app application
		c.get(c.applications+name, &app)
		if app.Metadata.Annotations[refresh] == "" && time.Now().Before(due) {
			continue
		}
		_, err := c.api.Request(http.MethodPatch, c.applications+name, []byte(`{"metadata": {"annotations": {"`+refresh+`": null}}}`))
		must(err)
		manifests, err := c.render(app)
		due = time.Now().Add(c.resync)
		if err != nil || len(manifests) == 0 {
			log.Printf("%s is not synced: %v", name, err)
			continue
		}
		synced = c.sync("/api/v1/namespaces/"+app.Spec.Destination.Namespace+"/configmaps/", manifests, synced)
	}
}

func (c controller) render(app application) ([]string, error) {
	source := app.Spec.Source
	head, err := exec.Command("git", "-c", "protocol.version=0", "ls-remote", source.RepoURL, source.TargetRevision).Output()
	if err != nil {
		return nil, err
	}
	commit, _, _ := strings.Cut(string(head), "\t")
	ctx, cancel := context.WithTimeout(context.Background(), c.timeLimit)
	defer cancel()
	return wire.Render(ctx, c.repoServer, wire.Application{Name: app.Metadata.Name, URL: source.RepoURL, Commit: commit, Path: source.Path})
}

// sync applies the manifests, deletes the other ConfigMaps of the last sync, and returns the names of this one.
func (c controller) sync(configMaps string, manifests []string, before map[string]bool) map[string]bool {
	names := map[string]bool{}
	for _, manifest := range manifests {
		var object map[string]any
		must(yaml.Unmarshal([]byte(manifest), &object))
		body, err := json.Marshal(object)
		must(err)
		name := object["metadata"].(map[string]any)["name"].(string)
		names[name] = true
		if before[name] {
			_, err = c.api.Request(http.MethodPut, configMaps+name, body)
		} else {
			_, err = c.api.Request(http.MethodPost, configMaps, body)
		}
		must(err)
	}
	for name := range before {
		if !names[name] {
			_, err := c.api.Request(http.MethodDelete, configMaps+name, nil)
			must(err)
		}
	}
	return names
}
