package main

import (
	"testing"
	"time"
)

// No test of the binary can wait out five minutes.
func TestOnlyWaitsHaveATimeLimitByDefault(t *testing.T) {
	for value, want := range map[string][2]time.Duration{"": {0, 5 * time.Minute}, "0": {0, 0}, "1m": {time.Minute, 0}} {
		t.Setenv("INITBOX_HOOK_TIMEOUT", value)
		var s entrypointSettings
		c := s.command()
		c.defineOptions()
		if err := c.resolve(); err != nil || [2]time.Duration{s.HookTimeout, s.WaitTimeout} != want {
			t.Errorf("with %q, hooks have %v and waits %v: %v", value, s.HookTimeout, s.WaitTimeout, err)
		}
	}
}
