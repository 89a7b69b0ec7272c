package main

import (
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
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"
)

// The two stand-ins speak plain HTTP to each other, and share the checkout.
const matchPath, generatePath = "/match", "/generate"

func socketOf(plugin string) string {
	return filepath.Join(os.Getenv("ARGOCD_PLUGINSOCKFILEPATH"), plugin+".sock")
}

// pluginServer runs one plugin. Like argocd-cmp-server, it
//   - reaps only its own children;
//   - gives each run a process group, reads both outputs until they close, and then signals the group;
//   - names the Application to the plugin, in ARGOCD_APP_NAME;
//   - takes status 0 for success, whatever the output;
//   - removes its socket on SIGTERM, finishes its renders, and never exits.
type pluginServer struct {
	Metadata struct{ Name string }
	Spec     struct {
		Generate struct{ Command, Args []string }
		Discover struct {
			FileName string `yaml:"fileName"`
		}
	}
}

func runPluginServer() {
	configDir := flag.String("config-dir-path", "", "")
	flag.Parse()
	config, err := os.ReadFile(*configDir + "/plugin.yaml")
	must(err)
	var server pluginServer
	must(yaml.Unmarshal(config, &server))

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	socket := socketOf(server.Metadata.Name)
	listener, err := net.Listen("unix", socket)
	must(err)
	go func() {
		<-stop
		must(os.Remove(socket))
	}()
	must(http.Serve(listener, &server))
}

func (s *pluginServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var output []byte
	var err error
	switch dir := r.FormValue("dir"); {
	case r.URL.Path == generatePath:
		output, err = s.generate(r.Context(), dir, r.FormValue("app"))
	case s.Spec.Discover.FileName == "":
		err = errors.New("the plugin has no rule")
	default:
		_, err = os.Stat(filepath.Join(dir, s.Spec.Discover.FileName))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = w.Write(output) // The caller may have given up.
}

func (s *pluginServer) generate(ctx context.Context, dir, app string) ([]byte, error) {
	args := slices.Concat(s.Spec.Generate.Command, s.Spec.Generate.Args)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, &stderr, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "ARGOCD_APP_NAME="+app)
	output, err := cmd.Output()
	if cmd.Process != nil { // The group is usually empty by now.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		time.AfterFunc(5*time.Second, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, stderr.String())
	}
	return output, nil
}

// askPlugin is repo-server's side of a call.
func askPlugin(ctx context.Context, plugin, path string, query url.Values) (string, error) {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socketOf(plugin)) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://plugin"+path+"?"+query.Encode(), nil)
	must(err)
	reply, err := client.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = errors.New(string(body))
	}
	return string(body), errors.Join(err, reply.Body.Close())
}
