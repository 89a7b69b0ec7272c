package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/lab"
)

func TestEnvFiles(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"first":  "\ufeff# comment\r\n\r\nexport A = 'one two'\r\nB=\"line 1\r\nline 2\"\r\nC=$(touch x) $A\r\nD=first",
		"second": "D=second",
	})
	run(t, shell("initbox entrypoint --env-file "+dir+"/first --env-file "+dir+"/second", `echo "$A|$B|$C|$D"`), "A=old").
		Exits(0).Quietly().Prints("one two|line 1\nline 2|$(touch x) $A|second\n")
	run(t, shell("", `echo A=piped | initbox entrypoint --env-file /dev/stdin printenv A`)).Exits(0).Prints("piped\n")
}

func TestBadEnvFilesAreRefused(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"bad":   "A=1\nhunter2\nB='hunter2' x\n\n9=hunter2\nC=\"hunter2\n",
		"large": strings.Repeat("#\n", 1<<19) + "#",
		"long":  "A=" + strings.Repeat("x", 128<<10),
	})
	lab.Must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	for file, says := range map[string][]string{
		dir + "/bad":   argv("bad:2: bad:3: bad:5: bad:6:"),
		dir + "/large": {"over 1 MiB"},
		dir + "/long":  {"long:1:", "128 KiB"},
		dir + "/fifo":  {"does not end"},
		dir:            {"directory"},
		"/dev/zero":    {"over 1 MiB"},
		"/absent":      {"no such file"},
	} {
		run(t, argv("initbox entrypoint --env-file "+file+" echo ran")).Exits(125).Prints("").Says(file).Says(says...).Never("hunter2")
	}
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"password": " hunter2\nmore \r\n\n", "binary": "hunter2\x00"})
	show := shell("initbox entrypoint --verbose --secret S", `echo "[$S] ${S_FILE-unset}"`)
	result := run(t, show, "S_FILE="+dir+"/password", "S=").Exits(0).Prints("[ hunter2\nmore ] unset\n")
	if strings.Contains(result.Stderr, "hunter2") {
		t.Errorf("the log holds the secret: %s", result.Stderr)
	}
	run(t, show, "S=direct").Exits(0).Prints("[direct] unset\n")
	run(t, show, "S=hunter2", "S_FILE="+dir+"/password").Exits(125).Says("both it and S_FILE are set").Never("hunter2")
	run(t, show, "S_FILE="+dir+"/binary").Exits(125).Says("NUL").Never("hunter2")
	run(t, show, "S_FILE=hunter2").Exits(125).Says("S_FILE").Never("hunter2")
	run(t, argv("initbox entrypoint --secret S=hunter2 true")).Exits(125).Says("--secret").Never("hunter2")
}
