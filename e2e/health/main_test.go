// These tests are of "initbox health", and the watchdog, which runs the same checks.
package health_test

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
