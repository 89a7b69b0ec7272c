// Package preset has the defaults that suit the programs which initbox knows.
package preset

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/environ"
	"initbox/internal/proc"
	"initbox/internal/procfs"
)

// These two values of --preset name no preset.
const (
	Auto = "auto"
	None = "none"
)

// Preset is the defaults for one program.
type Preset struct {
	// Name is the base name of the program.
	Name     string
	Defaults []Default
	// RestartsIf, if set, is the default of --on-stuck, and RestartsWhen says so in words.
	RestartsIf   func(env []string) bool
	RestartsWhen string
	// DropsSIGTERM keeps a request to stop from the program.
	DropsSIGTERM bool
}

// Default is a value for a flag, as a user would type it.
type Default struct{ Flag, Value string }

func all(env environ.Env) []Preset {
	// A git that works is never silent for this long: a server that prepares a pack sends a keep-alive every 5 s.
	stuckAfter := Default{"stuck-after", "2m"}
	return []Preset{
		{
			Name: "argocd-repo-server",
			// On SIGTERM the server finishes the calls in flight, and their callers wait a minute by default.
			Defaults: []Default{stuckAfter, {"grace", "1m"}, {"min-age", longestWork(env).String()}},
			// Calls queue behind a hung fetch, and expire. If the fetch is ended, those calls run, find no plugin
			// in time, and cache a plain directory as the render. Argo CD then prunes.
			RestartsIf: hasPlugin, RestartsWhen: "restart if " + pluginDirectory(env) + " holds a socket, and otherwise end",
		},
		{Name: "argocd-commit-server", Defaults: []Default{stuckAfter}},
		{Name: "kargo", Defaults: []Default{stuckAfter}},
		{
			// While a plugin is away, Argo CD renders with the wrong tool, and may prune. So nothing restarts
			// the server. Nor does it get SIGTERM, at which it would remove its socket, and still never exit.
			Name:         "argocd-cmp-server",
			Defaults:     []Default{{"watch-failures", "off"}, {"origin", "ARGOCD_APP_NAME"}},
			DropsSIGTERM: true,
		},
	}
}

// longestWork is an age that no process reaches unless it has leaked: repo-server's time limit for a
// command, and then time enough for the command's orphan to be found stuck, and cured.
func longestWork(env environ.Env) time.Duration {
	const argosDefault, timeToCure = 90 * time.Second, 210 * time.Second
	limit, err := time.ParseDuration(env.Get("ARGOCD_EXEC_TIMEOUT"))
	if err != nil || limit <= 0 { // Argo CD takes its default for any value that it cannot parse, such as 180.
		limit = argosDefault
	}
	return max(limit, limit+timeToCure) // The sum may overflow.
}

func pluginDirectory(env environ.Env) string {
	return cmp.Or(env.Get("ARGOCD_PLUGINSOCKFILEPATH"), "/home/argocd/cmp-server/plugins")
}

// hasPlugin is true when in doubt, since a needless restart does less harm than a prune.
func hasPlugin(env []string) bool {
	entries, err := os.ReadDir(pluginDirectory(env))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Type() == fs.ModeSocket })
}

// Parse reads the value of --preset.
func Parse(s string) (string, error) {
	names := []string{Auto, None}
	for _, p := range all(nil) {
		names = append(names, p.Name)
	}
	switch s = values.Normal(s); {
	case values.IsOff(s):
		return None, nil
	case slices.Contains(names, s):
		return s, nil
	}
	return "", fmt.Errorf("use one of %s", strings.Join(names, ", "))
}

// Choose returns the preset for a value of --preset, and the workload's command line and environment.
func Choose(setting string, args, env []string) (p Preset, found bool) {
	if setting == Auto {
		setting = programOf(args)
	}
	for _, p := range all(env) {
		if p.Name == setting {
			return p, true
		}
	}
	return Preset{}, false
}

// programOf returns the base name of the program. Charts often put an init or an entrypoint in front of it.
func programOf(args []string) string {
	for _, arg := range args {
		name := path.Base(arg)
		// These are the forms that tini, dumb-init and env take: -s, -p SIGTERM, -e 143, -r 15:2 and NAME=VALUE.
		isOption := strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "SIG") || strings.Trim(arg, "0123456789:") == "" || strings.Contains(arg, "=")
		if !isOption && name != "env" && !proc.RunsItsArguments(name) {
			return name
		}
	}
	return ""
}

// RestartsByName is the default of --on-stuck where the command line has shown no known program. A shell may have
// hidden one, and workload is the name of the process that waits for the stuck job.
func RestartsByName(workload string, env []string) bool {
	return slices.ContainsFunc(all(env), func(p Preset) bool {
		return p.RestartsIf != nil && procfs.Process{Name: workload}.HasName(p.Name) && p.RestartsIf(env)
	})
}
