package e2e

import (
	"fmt"
	"strings"
	"testing"

	"initbox/e2e/lab"
)

func TestEnvFiles(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"first":  "\ufeff# comment\r\n\r\nexport A = 'one two'\r\nB=\"line 1\r\nline 2\"\r\nC='$(touch x) $A'\r\nD=first",
		"second": "D=second",
	})
	run(t, shell("initbox entrypoint --env-file "+dir+"/first --env-file "+dir+"/second", `echo "$A|$B|$C|$D"`), "A=old").
		Exits(0).Quietly().Prints("one two|line 1\nline 2|$(touch x) $A|second\n")
	run(t, shell("", `echo A=piped | initbox entrypoint --env-file /dev/stdin printenv A`)).Exits(0).Prints("piped\n")
}

func TestEnvFileIsReadAsComposeReadsIt(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"env": "PATH=/opt/bin:$PATH\nK=\"a\\nb\"\nPASSED\nABSENT\nD=${UNSET:-${K}}!\nY: yaml"})
	run(t, shell("initbox entrypoint --env-file "+dir+"/env", `echo "${PATH%%:*}|$K|$PASSED|${ABSENT-unset}|$D|$Y"`), "PASSED=on").
		Exits(0).Quietly().Prints("/opt/bin|a\nb|on|unset|a\nb!|yaml\n")
}

func TestEnvFileFromASlowCommand(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	run(t, argv("bash -c", "initbox entrypoint --env-file <(sleep 1.5; echo A=slow) printenv A")).Exits(0).Quietly().Prints("slow\n")
}

func TestBadEnvFilesAreRefused(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"bad":   "A=1\nhunter2 x\nB='hunter2' x\n\n%=hunter2\nC=\"hunter2\n",
		"large": strings.Repeat("#\n", 1<<19) + "#",
		"long":  "A=" + strings.Repeat("x", 128<<10),
	})
	for file, says := range map[string][]string{
		dir + "/bad":   argv("bad:2: bad:3: bad:5: bad:6:"),
		dir + "/large": {"over 1 MiB"},
		dir + "/long":  {"long:1:", "128 KiB"},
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

func TestSecretsByPattern(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"s": "secret\n", "cert": "certificate"})
	env := argv("GF_ADMIN__FILE=s GF_DB_PASSWORD_FILE=s GF_EMPTY__FILE= GF_SERVER_CERT_FILE=cert")
	for pattern, want := range map[string]string{
		"GF_*__FILE":                        "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s",
		"*__FILE":                           "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s",
		"*_PASSWORD_FILE":                   "GF_ADMIN__FILE=s GF_DB_PASSWORD=secret",
		"NONE_*__FILE":                      "GF_ADMIN__FILE=s GF_DB_PASSWORD_FILE=s",
		"GF_ADMIN --secret GF_ADMIN*__FILE": "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s",
	} {
		args := shell("initbox entrypoint --secret "+pattern, "echo $(env | grep ^GF_ | LC_ALL=C sort)")
		lab.Run(t, lab.Spec{Dir: dir, Env: env, Args: args}).Exits(0).Quietly().Prints(want + " GF_EMPTY__FILE= GF_SERVER_CERT_FILE=cert\n")
	}
	lab.Run(t, lab.Spec{Dir: dir, Env: append(env, "GF_ADMIN=hunter2", "GF_D__FILE=/absent"), Args: argv("initbox entrypoint --secret GF_*__FILE true")}).
		Exits(125).Says("both it and GF_ADMIN__FILE", "/absent").Never("hunter2")
}

func TestSecretAsPeopleSaveIt(t *testing.T) {
	cases(t, map[string]string{
		"byte-order mark": "\ufeffpé\r\n", "UTF-16": "\xff\xfep\x00\xe9\x00\r\x00\n\x00", "no line end": "pé",
	}, func(t *testing.T, content string) {
		run(t, argv("initbox entrypoint --secret S printenv S"), "S_FILE="+lab.Dir(t, map[string]string{"s": content})+"/s").Exits(0).Quietly().Prints("pé\n")
	})
}

func TestSetBuildsAValueFromASecret(t *testing.T) {
	t.Parallel()
	args := argv("initbox entrypoint --verbose --secret PW --set URL=db://app:${PW}@db/${NAME:-app} --set BOTH=${URL}${TLS:+?ssl} printenv BOTH")
	result := run(t, args, "PW_FILE="+lab.Dir(t, map[string]string{"pw": "hunter2${A}\n"})+"/pw").Exits(0).Prints("db://app:hunter2${A}@db/app\n").Says("set URL\n")
	if strings.Contains(result.Stderr, "hunter2") {
		t.Errorf("the log holds the secret: %s", result.Stderr)
	}
}

func TestSettingFromAHookComesTooLate(t *testing.T) {
	cases(t, map[string][2]string{
		"loaded":   {"1.env", "INITBOX_WATCH=1s"},
		"exported": {"1.envsh", "export INITBOX_UMASK=077"},
		"unset":    {"1.envsh", "unset INITBOX_OK_EXIT"},
		"written":  {"1.sh", `echo INITBOX_RUN=true >>"$INITBOX_ENV"`},
	}, func(t *testing.T, hook [2]string) {
		run(t, argv(withHooks(t, map[string]string{hook[0]: hook[1]})+"echo ran"), "INITBOX_OK_EXIT=1").Exits(125).Prints("").Says(hook[0], "comes too late")
	})
}

func TestVariableThatChangesNoSettingMayComeLate(t *testing.T) {
	t.Parallel()
	hooks := withHooks(t, map[string]string{"1.env": "INITBOX_GRACE=1s\nINITBOX_STOP_DELAY=1ms\nINITBOX_WRAP_TIMEOUT=1s\nINITBOX_VERSION=2"})
	run(t, argv(hooks+"true"), "INITBOX_GRACE=1s", "INITBOX_STOP_DELAY=1ms").Exits(0).Quietly()
	run(t, argv("initbox entrypoint --run", "sh -c 'echo INITBOX_USER=1 >>$INITBOX_ENV'", "true")).Exits(125).Says("INITBOX_USER comes too late")
}

// The benchmark shows how long these take.
func TestThousandsOfVariables(t *testing.T) {
	t.Parallel()
	var inherited, loaded []string
	for i := range 10_000 {
		inherited, loaded = append(inherited, fmt.Sprintf("V%d=old", i)), append(loaded, fmt.Sprintf("V%d=new", 5000+i))
	}
	hooks := withHooks(t, map[string]string{"1.env": strings.Join(loaded, "\n"), "2.envsh": "unset V0 V14999"})
	env := run(t, argv(hooks+"env"), inherited...).Exits(0).Stdout
	if kept, set := strings.Count(env, "=old\n"), strings.Count(env, "=new\n"); kept != 4999 || set != 9999 {
		t.Errorf("%d were kept and %d set", kept, set)
	}
}
