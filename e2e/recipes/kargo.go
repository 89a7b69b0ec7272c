package recipes

import (
	"fmt"
	"testing"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

func (s suite) kargoChart(t *testing.T, flags ...string) string {
	// The API server's part of the chart would need a password.
	return workloads(engine.Helm(t, s.KargoChart, append(flags, "--set=api.enabled=false")...))
}

func controller(t *testing.T, stream string) object {
	return find(t, stream, "Deployment", "kargo-controller")
}

// onEachKargo tests under each value that changes how the controller is called.
func (s suite) onEachKargo(t *testing.T, test func(t *testing.T, flag string)) {
	for _, value := range []string{"controller.id=", "controller.id=east", "nameOverride=delivery"} {
		t.Run(value, func(t *testing.T) { test(t, "--set="+value) })
	}
}

func (s suite) testKargoController(t *testing.T) {
	s.onEachKargo(t, func(t *testing.T, flag string) {
		before := s.kargoChart(t, flag)
		// The chart's own pod does not pass, which shows that the level is enforced.
		_, err := s.api.Create(t, "restricted", dryRun, podOf(controller(t, before)))
		lab.Contains(t, fmt.Sprint(err), "violates PodSecurity")

		for _, after := range []string{
			s.kargoChart(t, flag, engine.Values("images/kargo/values.yaml")),
			engine.Overlay(t, before, "", "images/kargo/controller"),
		} {
			checkOnlyAdds(t, controller(t, before), controller(t, after))
			checkOthersUntouched(t, before, after, "kargo-controller")
			pod := s.admit(t, "restricted", controller(t, after))
			checkOverTini(t, pod, "containers/controller", text(pod, "containers/controller/command/0"),
				"INITBOX_MAX_AGE=git:10m", "INITBOX_MIN_AGE=15m", "INITBOX_GRACE=40s")
		}
	})
}

func (s suite) testWatchdogs(t *testing.T) {
	const watch, gitLimit = "/env/INITBOX_WATCH/value", "containers/controller/env/INITBOX_MAX_AGE/value"
	s.onEachKargo(t, func(t *testing.T, flag string) {
		before := s.kargoChart(t, flag)
		after := engine.Overlay(t, before, "", "images/kargo/watchdog")
		checkOnlyAdds(t, controller(t, before), controller(t, after))
		checkOthersUntouched(t, before, after, "kargo-controller")
		engine.Expect(t, s.admit(t, "default", controller(t, after)), object{"containers/controller" + watch: "10s", gitLimit: "git:10m"})
	})
	engine.Expect(t, s.admit(t, "default", controller(t, s.kargoChart(t, engine.Values("images/kargo/values-watchdog.yaml")))),
		object{"containers/controller" + watch: "10s", gitLimit: "git:10m", "containers/controller/image": "kargo-initbox:latest"})
	engine.Expect(t, s.admit(t, "restricted", repoServer(t, s.argoChart(t, engine.Values("images/argocd/values-watchdog.yaml")))),
		object{
			"containers/repo-server" + watch: "10s", "containers/repo-server/image": "argocd-initbox:latest",
			"containers/repo-server/env/INITBOX_MAX_ORPHAN_AGE/value": "2m", "containers/repo-server/env/INITBOX_KEEP/value": "gpg-agent",
		})
}
