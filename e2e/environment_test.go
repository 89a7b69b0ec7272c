package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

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

func TestSecretsByPrefix(t *testing.T) {
	t.Parallel()
	secret := lab.Dir(t, map[string]string{"secret": "s\n"}) + "/secret"
	env := argv("DB_A_FILE=" + secret + " DB_B__FILE=" + secret + " DB_C_FILE= DB_FILE=/kept SSL_CERT_FILE=/kept")
	run(t, shell("initbox entrypoint --secret DB_* --secret NONE_*", "env | grep ^[DS][BS] | LC_ALL=C sort"), env...).
		Exits(0).Quietly().Prints("DB_A=s\nDB_B=s\nDB_C_FILE=\nDB_FILE=/kept\nSSL_CERT_FILE=/kept\n")
	run(t, argv("initbox entrypoint --secret DB_* true"), append(env, "DB_B=hunter2", "DB_D_FILE=/absent")...).
		Exits(125).Says("both it and DB_B__FILE", "/absent").Never("hunter2")
}

func TestSecretsByEnding(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"s": "secret\n", "cert": "certificate"})
	for pattern, want := range map[string]string{
		"GF_*__FILE":      "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s GF_SERVER_CERT_FILE=cert",
		"*__FILE":         "GF_ADMIN=secret GF_DB_PASSWORD_FILE=s GF_SERVER_CERT_FILE=cert",
		"GF_A*_FILE":      "GF_ADMIN__FILE=s GF_DB_PASSWORD_FILE=s GF_SERVER_CERT_FILE=cert",
		"*_PASSWORD_FILE": "GF_ADMIN__FILE=s GF_DB_PASSWORD=secret GF_SERVER_CERT_FILE=cert",
	} {
		spec := lab.Spec{Dir: dir, Env: argv("GF_ADMIN__FILE=s GF_DB_PASSWORD_FILE=s GF_SERVER_CERT_FILE=cert")}
		spec.Args = shell("initbox entrypoint --secret "+pattern, "echo $(env | grep ^GF_ | LC_ALL=C sort)")
		lab.Run(t, spec).Exits(0).Quietly().Prints(want + "\n")
	}
}

func TestPatternThatTakesASettingForASecretSaysSo(t *testing.T) {
	t.Parallel()
	spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"s": "hunter2"}), Args: argv("initbox entrypoint printenv GF_SERVER_CERT")}
	spec.Env = argv("INITBOX_SECRET=GF_* GF_SERVER_CERT_FILE=s GF_AUTH_JWT_KEY_FILE=s GF_LOG__FILE=s")
	lab.Run(t, spec).Exits(0).Prints("hunter2\n").Says("warning: INITBOX_SECRET GF_* takes GF_SERVER_CERT_FILE", "JWT_KEY_FILE", "__FILE").Never("GF_LOG")
	spec.Env = argv("INITBOX_SECRET=NGINX_* NGINX_LOG_FILE=/var/log/absent NGINX_TLS_PASSWORD_FILE=s")
	lab.Run(t, spec).Exits(125).Says("takes NGINX_LOG_FILE", "name each secret", "no such file").Never("NGINX_TLS")
}

func TestSecretFileThatIsNotWhatWasMeant(t *testing.T) {
	type file struct {
		content, says string
		status        int
	}
	cases(t, map[string]file{
		"empty":           {"", "warning: S is set to nothing", 0},
		"a line end":      {"\r\n", "warning: S is set to nothing", 0},
		"byte-order mark": {"\ufeffhunter2", "warning: S begins with the byte-order mark", 0},
		"UTF-16":          {"\xff\xfeh\x00", "save it as UTF-8", 125},
	}, func(t *testing.T, c file) {
		path := lab.Dir(t, map[string]string{"secret": c.content}) + "/secret"
		run(t, argv("initbox entrypoint --secret S true"), "S_FILE="+path).Exits(c.status).Says(c.says, path).Never("hunter2")
	})
}

func TestSettingThatComesTooLateIsNotIgnoredInSilence(t *testing.T) {
	t.Parallel()
	hooks := withHooks(t, map[string]string{
		"1.env": "INITBOX_WATCH=1s\nINITBOX_GRACE=1s\nINITBOX_WRAP_TIMEOUT=1s", "2.envsh": "export INITBOX_UMASK=077; unset INITBOX_OK_EXIT",
	})
	run(t, argv(hooks+"--run", "sh -c 'echo INITBOX_USER=1 >>$INITBOX_ENV'", "true"), "INITBOX_GRACE=1s", "INITBOX_OK_EXIT=1").Exits(0).
		Says("warning: INITBOX_WATCH from", "1.env comes too late", "INITBOX_UMASK", "INITBOX_OK_EXIT", "INITBOX_USER").Never("GRACE", "WRAP")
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
