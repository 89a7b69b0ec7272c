package gnupg

import (
	"strings"
	"testing"
)

func TestHomeOfAnEnvironment(t *testing.T) {
	for env, want := range map[string]Home{
		"HOME=/home/app":                   "/home/app/.gnupg",
		"HOME=/":                           "/.gnupg",
		"HOME=/home/app GNUPGHOME=/tmp/g/": "/tmp/g",
		"HOME=/home/app GNUPGHOME=~/keys":  "/home/app/keys",
		"GNUPGHOME=.gnupg":                 "/work/run/.gnupg",
		"GNUPGHOME=../keys":                "/work/keys",
		"PATH=/bin":                        "",
	} {
		if got := HomeIn(strings.Fields(env)).From("/work/run"); got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}
