package gnupg

import (
	"strings"
	"testing"
)

func TestWhichEnvironmentHasADaemonsHome(t *testing.T) {
	const daemons = "/home/app/.gnupg"
	for env, want := range map[string]bool{
		"HOME=/home/app":                   true,
		"HOME=/home/app/":                  true,
		"GNUPGHOME=/home/app/.gnupg/":      true,
		"GNUPGHOME=~/.gnupg":               true,
		"GNUPGHOME=./app/.gnupg":           true,
		"HOME=/home/app GNUPGHOME=/tmp/g1": false,
		"HOME=/app":                        false,
		"GNUPGHOME=gnupg":                  false,
		"PATH=/bin":                        false,
	} {
		if got := HomeIn(strings.Fields(env)).IsPathOf(daemons); got != want {
			t.Errorf("%s: got %v", env, got)
		}
	}
}
