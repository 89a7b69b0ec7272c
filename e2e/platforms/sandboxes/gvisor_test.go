//go:build sandboxes

package sandboxes

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"initbox/e2e/internal/lab"
)

// startOnGVisor runs runsc in the container of spec, and the command of spec in runsc. It takes the
// ptrace platform, which needs no help from the hardware, and gives the sandbox only loopback.
func startOnGVisor(t *testing.T, runsc string, spec lab.Spec) container {
	lab.Need(t, "nsenter")
	bundle := lab.Dir(t, map[string]string{"config.json": runtimeConfig(t, spec)})
	name := filepath.Base(bundle) // An older runsc names an abstract socket after it, which the whole machine shares.
	common := argv("", runsc, "--root", bundle+"/state", "--platform=ptrace", "--network=none", "--ignore-cgroups")
	spec.Args, spec.Env = slices.Concat(common, []string{"run", "--bundle", bundle, name}), nil
	box := lab.Start(t, spec)
	return container{Box: box, signal: func(sig syscall.Signal) {
		enter := argv("nsenter --pid --mount --target", strconv.Itoa(box.PID()))
		lab.Host(t, slices.Concat(enter, common, []string{"kill", name, strconv.Itoa(int(sig))})...).MustSucceed()
	}}
}

// runtimeConfig returns the config.json of an OCI bundle.
func runtimeConfig(t *testing.T, spec lab.Spec) string {
	type object = map[string]any
	granted := argv("CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_KILL CAP_SETGID CAP_SETUID")
	config, err := json.Marshal(object{
		"ociVersion": "1.0.0",
		"root":       object{"path": "/", "readonly": true},
		"process": object{
			"args":         spec.Args,
			"env":          append([]string{searchPath(lab.Bin)}, spec.Env...),
			"cwd":          spec.Dir,
			"capabilities": object{"bounding": granted, "effective": granted, "permitted": granted},
		},
		"mounts": []object{
			{"destination": "/proc", "type": "proc", "source": "proc"},
			{"destination": spec.Dir, "type": "bind", "source": spec.Dir},
		},
	})
	lab.Must(t, err)
	return string(config)
}
