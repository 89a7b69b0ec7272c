package recipes

import (
	"fmt"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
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
			checkOverTini(t, pod, "containers/controller", text(pod, "containers/controller/command/0"))
			checkPreset(t, at(pod, "containers/controller"), words(pod, "containers/controller/command"), "kargo")
		}
	})
}
