//go:build images

package images

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// buildPostgres builds on a stand-in for Debian's image, with the files of this machine's packages that the server needs.
func buildPostgres(t *testing.T) {
	const home, share = "/usr/lib/postgresql/15", "/usr/share/postgresql/15"
	wrapper, _ := filepath.Glob("/usr/lib/*/libnss_wrapper.so")
	if _, err := os.Stat(home + "/bin/initdb"); err != nil || len(wrapper) == 0 {
		lab.Skip(t, "postgresql-15 or libnss-wrapper is not installed")
	}
	installed := map[string]string{wrapper[0]: wrapper[0], "/usr/bin/install": lab.Which(t, "install")}
	for name := range strings.FieldsSeq("bin/postgres bin/initdb bin/pg_ctl bin/psql bin/pg_isready lib/plpgsql.so lib/dict_snowball.so") {
		installed[home+"/"+name] = home + "/" + name
	}
	files := map[string]string{
		"usr/bin/apt-get*": "#!/bin/sh\n",
		"etc/passwd":       "root:x:0:0::/root:/bin/sh\npostgres:x:100:101::/var/lib/postgresql:/bin/sh\n",
		"etc/group":        "root:x:0:\npostgres:x:101:\n",
	}
	files["usr/share/zoneinfo/UTC"] = lab.Read(t, "/usr/share/zoneinfo/UTC")
	lab.Must(t, filepath.WalkDir(share, func(path string, _ fs.DirEntry, err error) error {
		isNeeded := !strings.Contains(path, "/man/") && (!strings.Contains(path, "/extension/") || strings.Contains(path, "/plpgsql"))
		if info, statErr := os.Stat(path); err == nil && statErr == nil && !info.IsDir() && isNeeded {
			files[path] = lab.Read(t, path)
		}
		return err
	}))
	engine.Setup(t)
	engine.Base(t, "debian", installed, files, "ENV PATH=/usr/bin:/bin")
	engine.Podman(t, "build", "--format=docker", "--build-arg=DEBIAN_IMAGE=debian", "-t", "postgres", lab.Source("images/examples/postgres"))
}

func TestPostgresExample(t *testing.T) {
	buildPostgres(t)
	lab.Host(t, "podman", "run", "--rm", "postgres", "--version").Exits(0).Shows("(PostgreSQL) 15").Quietly()
	lab.Host(t, "podman", "run", "--rm", "postgres").Exits(2).Says("POSTGRES_PASSWORD_FILE")

	asRootAndAsAnyUID(t, "100", func(t *testing.T, d deployment) {
		sql := lab.Dir(t, map[string]string{"1.sql": "CREATE TABLE runs AS SELECT 'first' AS name; SELECT 'loading'; SELECT pg_sleep(3600);"})
		tmp := lab.Dir(t, nil) // Unlike a tmpfs, this keeps the socket's lock file for the next start.
		lab.Must(t, os.Chmod(tmp, 0o777))
		c := d.start(t, "--volume="+d.volume+":/data", "--volume="+tmp+":/tmp", "--volume="+sql+":/docker-entrypoint-initdb.d:ro",
			"--env=POSTGRES_PASSWORD_FILE=/run/secrets/secret", "postgres")
		query := func(password, sql string) lab.Result {
			return lab.Host(t, "podman", "exec", "--env=PGPASSWORD="+password, c.id, "initbox", "exec", "psql", "-h", "127.0.0.1", "-Atc", sql)
		}

		// The first run is killed half done, and begins again.
		lab.Eventually(t, "the SQL is being loaded", func() bool { return strings.Contains(c.logs(), " loading") || c.state("Running") != "true" })
		if c.isHealthy() {
			t.Error("the HEALTHCHECK passes during the first run")
		}
		lab.Must(t, os.WriteFile(sql+"/1.sql", []byte("CREATE TABLE runs AS SELECT 'second' AS name;"), 0o644))
		c.killAndRestart()
		c.awaitHealth()
		query("hunter2", "SELECT 1").Exits(2).Says("password authentication failed")
		query(secret, "INSERT INTO runs VALUES ('killed')").Exits(0).Quietly()
		d.owns(t, "cluster/PG_VERSION")

		c.killAndRestart()
		c.awaitHealth()
		query(secret, "SELECT name FROM runs").Exits(0).Prints("second\nkilled\n")
		if files, _ := filepath.Glob(tmp + "/initbox*"); len(files) > 1 {
			t.Errorf("the calls have left %v", files)
		}
		c.stop(func() {})
		lab.Contains(t, c.logs(), "fast shutdown request")
	})
}
