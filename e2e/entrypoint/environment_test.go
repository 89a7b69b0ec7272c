package entrypoint_test

import (
	"fmt"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestEnvFiles(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"first":  "\ufeff# comment\r\n\r\nexport A = 'one two'\r\nB=\"line 1\r\nline 2\"\r\nC='$(touch x) $A'\r\nD=first",
		"second": "D=second",
	})
	Run(t, Shell("initbox entrypoint --env-file "+dir+"/first --env-file "+dir+"/second", `echo "$A|$B|$C|$D"`), "A=old").
		Exits(0).Quietly().Prints("one two|line 1\nline 2|$(touch x) $A|second\n")
	Run(t, Shell("", `echo A=piped | initbox entrypoint --env-file /dev/stdin printenv A`)).Exits(0).Prints("piped\n")
}

func TestEnvFileIsReadAsComposeReadsIt(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"env": "PATH=/opt/bin:$PATH\nK=\"a\\nb\"\nPASSED\nABSENT\nD=${UNSET:-${K}}!\nY: yaml"})
	Run(t, Shell("initbox entrypoint --env-file "+dir+"/env", `echo "${PATH%%:*}|$K|$PASSED|${ABSENT-unset}|$D|$Y"`), "PASSED=on").
		Exits(0).Quietly().Prints("/opt/bin|a\nb|on|unset|a\nb!|yaml\n")
}

func TestEnvFileFromASlowCommand(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	Run(t, Argv("bash -c", "initbox entrypoint --env-file <(sleep 1.5; echo A=slow) printenv A")).Exits(0).Quietly().Prints("slow\n")
}

func TestBadEnvFilesAreRefused(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"bad":   "A=1\nhunter2 x\nB='hunter2' x\n\n%=hunter2\nC=\"hunter2\n",
		"large": strings.Repeat("#\n", 1<<19) + "#",
		"long":  "A=" + strings.Repeat("x", 128<<10),
	})
	for file, says := range map[string][]string{
		dir + "/bad":   Argv("bad:2: bad:3: bad:5: bad:6:"),
		dir + "/large": {"over 1 MiB"},
		dir + "/long":  {"long:1:", "128 KiB"},
		dir:            {"directory"},
		"/dev/zero":    {"over 1 MiB"},
		"/absent":      {"no such file"},
	} {
		Run(t, Argv("initbox entrypoint --env-file "+file+" echo ran")).Exits(125).Prints("").Says(file).Says(says...).Never("hunter2")
	}
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"password": " hunter2\nmore \r\n\n", "binary": "hunter2\x00"})
	show := Shell("initbox entrypoint --verbose --secret S", `echo "[$S] ${S_FILE-unset}"`)
	result := Run(t, show, "S_FILE="+dir+"/password", "S=").Exits(0).Prints("[ hunter2\nmore ] unset\n")
	if strings.Contains(result.Stderr, "hunter2") {
		t.Errorf("the log holds the secret: %s", result.Stderr)
	}
	Run(t, show, "S=direct").Exits(0).Prints("[direct] unset\n")
	Run(t, show, "S=hunter2", "S_FILE="+dir+"/password").Exits(125).Says("both it and S_FILE are set").Never("hunter2")
	Run(t, show, "S_FILE="+dir+"/binary").Exits(125).Says("NUL").Never("hunter2")
	Run(t, show, "S_FILE=hunter2").Exits(125).Says("S_FILE").Never("hunter2")
	Run(t, Argv("initbox entrypoint --secret S=hunter2 true")).Exits(125).Says("--secret").Never("hunter2")
}

func TestSecretsByPattern(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"s": "secret\n", "cert": "certificate"})
	env := Argv("GF_ADMIN__FILE=s GF_DB_PASSWORD_FILE=s GF_EMPTY__FILE= GF_SERVER_CERT_FILE=cert")
	for pattern, want := range map[string]string{
		"GF_*__FILE":                        "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s",
		"*__FILE":                           "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s",
		"*_PASSWORD_FILE":                   "GF_ADMIN__FILE=s GF_DB_PASSWORD=secret",
		"NONE_*__FILE":                      "GF_ADMIN__FILE=s GF_DB_PASSWORD_FILE=s",
		"GF_ADMIN --secret GF_ADMIN*__FILE": "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s",
	} {
		args := Shell("initbox entrypoint --secret "+pattern, "echo $(env | grep ^GF_ | LC_ALL=C sort)")
		lab.Run(t, lab.Spec{Dir: dir, Env: env, Args: args}).Exits(0).Quietly().Prints(want + " GF_EMPTY__FILE= GF_SERVER_CERT_FILE=cert\n")
	}
	lab.Run(t, lab.Spec{Dir: dir, Env: append(env, "GF_ADMIN=hunter2", "GF_D__FILE=/absent"), Args: Argv("initbox entrypoint --secret GF_*__FILE true")}).
		Exits(125).Says("both it and GF_ADMIN__FILE", "/absent").Never("hunter2")
}

func TestSecretAsPeopleSaveIt(t *testing.T) {
	Cases(t, map[string]string{
		"byte-order mark": "\ufeffpé\r\n", "UTF-16": "\xff\xfep\x00\xe9\x00\r\x00\n\x00", "no line end": "pé",
	}, func(t *testing.T, content string) {
		Run(t, Argv("initbox entrypoint --secret S printenv S"), "S_FILE="+lab.Dir(t, map[string]string{"s": content})+"/s").Exits(0).Quietly().Prints("pé\n")
	})
}

func TestSetBuildsAValueFromASecret(t *testing.T) {
	t.Parallel()
	args := Argv("initbox entrypoint --verbose --secret PW --set URL=db://app:${PW}@db/${NAME:-app} --set BOTH=${URL}${TLS:+?ssl} printenv BOTH")
	result := Run(t, args, "PW_FILE="+lab.Dir(t, map[string]string{"pw": "hunter2${A}\n"})+"/pw").Exits(0).Prints("db://app:hunter2${A}@db/app\n").Says("set URL\n")
	if strings.Contains(result.Stderr, "hunter2") {
		t.Errorf("the log holds the secret: %s", result.Stderr)
	}
}

func TestSettingFromAHookComesTooLate(t *testing.T) {
	Cases(t, map[string][2]string{
		"loaded":   {"1.env", "INITBOX_WATCH=1s"},
		"exported": {"1.envsh", "export INITBOX_UMASK=077"},
		"unset":    {"1.envsh", "unset INITBOX_OK_EXIT"},
		"written":  {"1.sh", `echo INITBOX_RUN=true >>"$INITBOX_ENV"`},
	}, func(t *testing.T, hook [2]string) {
		Run(t, Argv(WithHooks(t, map[string]string{hook[0]: hook[1]})+"echo ran"), "INITBOX_OK_EXIT=1").Exits(125).Prints("").Says(hook[0], "comes too late")
	})
}

func TestVariableThatChangesNoSettingMayComeLate(t *testing.T) {
	t.Parallel()
	hooks := WithHooks(t, map[string]string{"1.env": "INITBOX_GRACE=1s\nINITBOX_STOP_DELAY=1ms\nINITBOX_WRAP_TIMEOUT=1s\nINITBOX_VERSION=2"})
	Run(t, Argv(hooks+"true"), "INITBOX_GRACE=1s", "INITBOX_STOP_DELAY=1ms").Exits(0).Quietly()
	Run(t, Argv("initbox entrypoint --run", "sh -c 'echo INITBOX_USER=1 >>$INITBOX_ENV'", "true")).Exits(125).Says("INITBOX_USER comes too late")
}

// The benchmark shows how long these take.
func TestThousandsOfVariables(t *testing.T) {
	t.Parallel()
	var inherited, loaded []string
	for i := range 10_000 {
		inherited, loaded = append(inherited, fmt.Sprintf("V%d=old", i)), append(loaded, fmt.Sprintf("V%d=new", 5000+i))
	}
	hooks := WithHooks(t, map[string]string{"1.env": strings.Join(loaded, "\n"), "2.envsh": "unset V0 V14999"})
	env := Run(t, Argv(hooks+"env"), inherited...).Exits(0).Stdout
	if kept, set := strings.Count(env, "=old\n"), strings.Count(env, "=new\n"); kept != 4999 || set != 9999 {
		t.Errorf("%d were kept and %d set", kept, set)
	}
}
