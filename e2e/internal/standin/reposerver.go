package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"initbox/e2e/internal/wire"
)

// repoServer renders Applications. Like Argo CD's, it
//   - keeps a gpg-agent, of a home that it names only to gpg;
//   - kills git alone at its time limit, and holds the repository until git's pipes have closed;
//   - fetches only a commit that it lacks, and has git's gc run within the fetch;
//   - goes on with a call that has expired while it waited, though no plugin will answer that call;
//   - takes an Application for a plain directory when no plugin claims it, and caches the result;
//   - finishes the calls in flight on SIGTERM.
type repoServer struct {
	timeLimit time.Duration
	// locks has a *sync.Mutex for each repository, and cache the manifests of each Application at each commit.
	locks, cache sync.Map
}

func runRepoServer() {
	port, healthPort := flag.String("port", "", ""), flag.String("metrics-port", "", "")
	flag.String("client-ca-path", "", "")
	flag.Parse()
	timeLimit, err := time.ParseDuration(cmp.Or(os.Getenv("ARGOCD_EXEC_TIMEOUT"), "90s"))
	must(err)

	agent := exec.Command("gpgconf", "--launch", "gpg-agent")
	agent.Env = append(os.Environ(), "GNUPGHOME="+os.Getenv("ARGOCD_GNUPGHOME"))
	must(agent.Run())

	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	listener, err := net.Listen("tcp", "127.0.0.1:"+*port)
	must(err)
	server := &http.Server{Handler: &repoServer{timeLimit: timeLimit}, Protocols: wire.Protocols()}
	go func() { _ = server.Serve(listener) }() // It returns at the stop.
	alwaysHealthy := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	go func() { must(http.ListenAndServe("127.0.0.1:"+*healthPort, alwaysHealthy)) }()
	<-stopping.Done()
	must(server.Shutdown(context.Background()))
}

func (s *repoServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	var manifests []string
	if err == nil {
		manifests, err = s.render(r.Context(), wire.Unframe(body))
	}
	if err != nil {
		w.Header().Set("Grpc-Status", "2")
		w.Header().Set("Grpc-Message", url.PathEscape(err.Error()))
		return
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, _ = w.Write(wire.Message{wire.ReplyManifests: manifests}.Frame()) // The caller may have given up.
}

func (s *repoServer) render(ctx context.Context, request wire.Message) ([]string, error) {
	name, source := request.Text(wire.RequestName), wire.Decode(request.Text(wire.RequestSource))
	revision := request.Text(wire.RequestRevision)
	key := [...]string{name, revision}
	if cached, found := s.cache.Load(key); found {
		return cached.([]string), nil
	}
	checkout, err := s.checkOut(source.Text(wire.SourceURL), revision)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(checkout, source.Text(wire.SourcePath))
	plugin := wire.Decode(source.Text(wire.SourcePlugin)).Text(wire.PluginName)
	if plugin == "" {
		plugin = discoverPlugin(ctx, dir)
	}
	var output string
	if plugin != "" {
		output, err = askPlugin(ctx, plugin, generatePath, url.Values{"dir": {dir}, "app": {name}})
	} else {
		output, err = readPlainDirectory(dir)
	}
	if err != nil {
		return nil, err
	}
	var manifests []string
	for document := range strings.SplitSeq(output, "---") {
		if strings.Contains(document, "kind") {
			manifests = append(manifests, document)
		}
	}
	s.cache.Store(key, manifests)
	return manifests, nil
}

func readPlainDirectory(dir string) (documents string, err error) {
	files, _ := filepath.Glob(dir + "/*.yaml") // A checkout's name is escaped, so the pattern is well formed.
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		documents += string(content) + "\n---\n"
	}
	return documents, nil
}

func (s *repoServer) checkOut(remote, revision string) (dir string, err error) {
	lock, _ := s.locks.LoadOrStore(remote, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	dir = filepath.Join(os.TempDir(), url.PathEscape(remote))
	if head, _ := os.ReadFile(dir + "/.git/HEAD"); string(head) == revision+"\n" { // Other renders may be reading the checkout.
		return dir, nil
	}
	if s.git("-C", dir, "cat-file", "-t", revision) != nil {
		if err := s.git("init", dir); err != nil {
			return "", err
		}
		if err := s.git("-C", dir, "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false", "fetch", remote, "+main:fetched"); err != nil {
			return "", err
		}
	}
	return dir, s.git("-C", dir, "checkout", "--force", revision)
}

func (s *repoServer) git(args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.timeLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("git %v: %w: %s", args, errors.Join(err, ctx.Err()), bytes.TrimSpace(output))
	}
	return nil
}

// discoverPlugin returns the first plugin that claims dir. One that does not answer claims nothing.
func discoverPlugin(ctx context.Context, dir string) string {
	sockets, _ := filepath.Glob(socketOf("*")) // The pattern is well formed.
	for _, socket := range sockets {
		plugin := strings.TrimSuffix(filepath.Base(socket), ".sock")
		if _, err := askPlugin(ctx, plugin, matchPath, url.Values{"dir": {dir}}); err == nil {
			return plugin
		}
	}
	return ""
}
