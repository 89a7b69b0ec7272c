//go:build images

package images

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// buildExample builds on a stand-in for Debian's image, in which this machine's packages are installed already.
func buildExample(t *testing.T, name string, files map[string]string, programs ...string) {
	installed := map[string]string{"/bin/bash": lab.Which(t, "bash"), "/usr/bin/ldd": lab.Which(t, "ldd"), "/usr/bin/install": lab.Which(t, "install")}
	for _, path := range programs {
		installed[path] = lab.Which(t, filepath.Base(path))
	}
	files["usr/bin/apt-get*"] = "#!/bin/sh\n"
	engine.Setup(t)
	engine.Base(t, "debian", installed, files, "ENV PATH=/usr/bin:/bin")
	engine.Podman(t, "build", "--format=docker", "--build-arg=DEBIAN_IMAGE=debian", "-t", name, lab.Source("images/examples/"+name))

	root := strings.TrimSpace(engine.Podman(t, "image", "mount", name))
	defer engine.Podman(t, "image", "unmount", name)
	lab.Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		path = strings.TrimPrefix(path, root)
		if strings.Contains(path, "bin/") && path != "/usr/bin/initbox" && !slices.Contains(programs, path) {
			t.Errorf("the image has the program %s", path)
		}
		return err
	}))
}

// deployment is a way to run an example.
type deployment struct {
	// uid is whom the server is to run as.
	uid    string
	flags  []string
	volume string
}

// secret holds every printable character.
const secret = "hunter2 !\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`abcdefghijklmnopqrstuvwxyz{|}~ x7\\Qp Zk$9xQ ${A} \\n"

// authenticate is redis's command for the secret.
var authenticate = "AUTH " + strconv.Quote(secret)

// asRootAndAsAnyUID gives root a volume that only root can use, and the other one of group 0, as OpenShift does.
func asRootAndAsAnyUID(t *testing.T, imageUID string, test func(*testing.T, deployment)) {
	for name, d := range map[string]deployment{
		"root":             {uid: imageUID, flags: []string{"--cap-add=CHOWN,DAC_OVERRIDE,SETUID,SETGID"}},
		"an arbitrary uid": {uid: "1000650000", flags: []string{"--user=1000650000:0"}},
	} {
		t.Run(name, func(t *testing.T) {
			d.volume = lab.Dir(t, map[string]string{"old": ""})
			lab.Must(t, os.Chmod(d.volume, map[bool]os.FileMode{true: 0o700, false: 0o770}[name == "root"]))
			d.flags = append(d.flags, "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--pids-limit=100",
				"--volume="+lab.Dir(t, map[string]string{"secret": secret + "\n"})+":/run/secrets:ro")
			test(t, d)
		})
	}
}

type container struct {
	t       *testing.T
	id, pid string
}

func (d deployment) start(t *testing.T, args ...string) container {
	c := container{t: t, id: strings.TrimSpace(engine.Podman(t, slices.Concat([]string{"run", "--detach"}, d.flags, args)...))}
	if c.pid = c.state("Pid"); c.pid == "0" {
		t.Fatalf("it has ended: %s", c.logs())
	}
	return c
}

func (c container) state(field string) string {
	return strings.TrimSpace(engine.Podman(c.t, "inspect", "--format={{.State."+field+"}}", c.id))
}

func (c container) logs() string {
	logs := lab.Host(c.t, "podman", "logs", c.id)
	return logs.Stdout + logs.Stderr
}

// dial connects to the container's own loopback.
func (c container) dial(port string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // For good: the thread ends with us, and its namespace with it.
		var namespace *os.File
		if namespace, err = os.Open("/proc/" + c.pid + "/ns/net"); err != nil {
			return
		}
		defer namespace.Close()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = net.Dial("tcp4", "127.0.0.1:"+port)
		}
	}()
	<-done
	return conn, err
}

// send waits until the port is open, and returns the connection that has had the request.
func (c container) send(port, request string) *bufio.Reader {
	var conn net.Conn
	lab.Eventually(c.t, "it listens", func() bool {
		var err error
		if conn, err = c.dial(port); os.IsNotExist(err) {
			c.t.Fatalf("it has ended: %s", c.logs())
		}
		return err == nil
	})
	c.t.Cleanup(func() { _ = conn.Close() })
	lab.Must(c.t, conn.SetDeadline(time.Now().Add(lab.Deadline)))
	_, err := io.WriteString(conn, request)
	lab.Must(c.t, err)
	return bufio.NewReader(conn)
}

// stop runs meanwhile while podman is stopping the container, and checks that all ended well.
func (c container) stop(meanwhile func()) {
	stop := exec.Command("podman", "stop", "--time=60", c.id)
	lab.Must(c.t, stop.Start())
	meanwhile()
	lab.Must(c.t, stop.Wait())
	if status, logs := c.state("ExitCode"), c.logs(); status != "0" || strings.Contains(logs, "initbox:") || strings.Contains(logs, "hunter2") {
		c.t.Errorf("status %s, and the log:\n%s", status, logs)
	}
}

// killAndRestart starts the same container again, with the files that SIGKILL has left in it.
func (c *container) killAndRestart() {
	engine.Podman(c.t, "kill", "--signal=KILL", c.id)
	if status := strings.TrimSpace(engine.Podman(c.t, "wait", c.id)); status != "137" {
		c.t.Fatalf("status %s, and the log:\n%s", status, c.logs())
	}
	engine.Podman(c.t, "start", c.id)
	c.pid = c.state("Pid")
}

func (c container) isHealthy() bool {
	return lab.Host(c.t, "podman", "healthcheck", "run", c.id).Status == 0
}

func (c container) awaitHealth() {
	c.t.Helper()
	lab.Eventually(c.t, "its HEALTHCHECK passes", func() bool {
		if c.state("Running") != "true" {
			c.t.Fatalf("it has ended: %s", c.logs())
		}
		return c.isHealthy()
	})
}

func (d deployment) owns(t *testing.T, name string) {
	t.Helper()
	lab.Host(t, "stat", "-c", "%u", filepath.Join(d.volume, name)).Prints(d.uid + "\n")
}

func TestNginxExample(t *testing.T) {
	const size = 64 << 20 // More than the buffers of a socket hold.
	lab.Need(t, "nginx")
	buildExample(t, "nginx", map[string]string{"etc/nginx/mime.types": lab.Read(t, "/etc/nginx/mime.types")}, "/usr/sbin/nginx")
	lab.Host(t, "podman", "run", "--rm", "nginx").Exits(125).Says("nginx.conf:", "NGINX_TOKEN_FILE", "INITBOX_TEMPLATE")
	for _, args := range [][]string{{"-t"}, {"nginx", "-t"}, {"/usr/sbin/nginx", "-t"}} {
		run := []string{"podman", "run", "--rm", "--env=NGINX_TOKEN=x", "--env=NGINX_LOG_FILE=/no/secret", "--user=1234:0", "nginx"}
		lab.Host(t, append(run, args...)...).Exits(0).Says("/tmp/nginx/nginx.conf test is successful").Never("initbox:")
	}

	site := lab.Dir(t, map[string]string{"large": ""})
	lab.Must(t, os.Truncate(site+"/large", size))
	asRootAndAsAnyUID(t, "101", func(t *testing.T, d deployment) {
		tmp := lab.Dir(t, nil) // Unlike a tmpfs, this keeps nginx's PID file for the next start.
		lab.Must(t, os.Chmod(tmp, 0o777))
		c := d.start(t, "--volume="+d.volume+":/var/cache/nginx", "--volume="+site+":/srv:ro", "--volume="+tmp+":/tmp",
			"--env=NGINX_PORT=8081", "--env=NGINX_TOKEN_FILE=/run/secrets/secret", "nginx")
		get := func(token string, status int) io.Reader {
			response, err := http.ReadResponse(c.send("8081", "GET /large HTTP/1.0\r\nAuthorization: Bearer "+token+"\r\n\r\n"), nil)
			if lab.Must(t, err); response.StatusCode != status {
				t.Fatalf("status %d, want %d", response.StatusCode, status)
			}
			return response.Body
		}
		get("wrong", http.StatusUnauthorized)
		c.killAndRestart()
		get("wrong", http.StatusUnauthorized)
		get(strings.ToUpper(secret), http.StatusUnauthorized)
		c.awaitHealth()
		engine.Podman(t, "exec", c.id, "initbox", "exec", "nginx", "-e", "stderr", "-c", "/tmp/nginx/nginx.conf", "-s", "reopen")
		lab.Host(t, "stat", "-c", "%a", tmp+"/nginx/nginx.conf").Prints("600\n")
		download := get(secret, http.StatusOK)
		d.owns(t, "body")
		c.stop(func() {
			lab.Eventually(t, "nginx has closed its port", func() bool {
				conn, err := c.dial("8081")
				return err != nil || conn.Close() != nil
			})
			if n, err := io.Copy(io.Discard, download); n != size {
				t.Errorf("the download ended after %d bytes: %v", n, err)
			}
		})
	})
}

// The manual says how to keep a builder from expanding what is meant for initbox.
func TestReferenceInADockerfile(t *testing.T) {
	engine.Setup(t)
	engine.Base(t, "quoted", map[string]string{"/bin/initbox": lab.Bin + "/initbox"}, nil, "ENV INITBOX_PROGRAM='echo ${WHO:-nobody}'")
	lab.Host(t, "podman", "run", "--rm", "--env=WHO=you", "quoted", "/bin/initbox", "entrypoint").Exits(0).Prints("you\n")
}

// askRedis waits until redis has loaded its data, and returns its replies to commands.
func (c container) askRedis(commands string) string {
	ask := func(commands string) string {
		replies, err := io.ReadAll(c.send("6379", commands+"\nQUIT\n"))
		lab.Must(c.t, err)
		return string(replies)
	}
	lab.Eventually(c.t, "it has loaded its data", func() bool { return !strings.Contains(ask(authenticate+"\nGET key"), "-LOADING") })
	return ask(commands)
}

func TestRedisExample(t *testing.T) {
	buildExample(t, "redis", map[string]string{}, "/usr/bin/redis-server", "/usr/bin/redis-cli")
	// Another program needs neither the password nor the template.
	lab.Contains(t, engine.Podman(t, "run", "--rm", "redis", "redis-cli", "--version"), "redis-cli ")
	lab.Host(t, "podman", "run", "--rm", "redis", "--version").Exits(0).Shows("Redis server v=").Quietly()

	for _, args := range []string{"", "--appendonly yes", "redis-server", "redis-server --appendonly yes", "/usr/bin/redis-server --save 1 1", "redis-server /tmp/redis/redis.conf"} {
		c := deployment{}.start(t, append([]string{"--env=REDIS_PASSWORD=" + secret, "redis"}, strings.Fields(args)...)...)
		if replies := c.askRedis("SET key 1\n" + authenticate); !strings.HasPrefix(replies, "-NOAUTH") || strings.Contains(replies, "\n-") {
			t.Errorf("with the arguments %q, the replies are %q", args, replies)
		}
		c.stop(func() {})
	}

	asRootAndAsAnyUID(t, "999", func(t *testing.T, d deployment) {
		start := func() container {
			return d.start(t, "--volume="+d.volume+":/data", "--env=REDIS_MAXMEMORY=64mb", "--env=REDIS_PASSWORD_FILE=/run/secrets/secret",
				"redis", "redis-server", "--enable-debug-command", "yes", "--appendonly", "yes", "--appendfsync", "always")
		}
		c := start()
		// The signal ends the sleep, and the rest of the transaction comes after it.
		c.send("6379", fmt.Sprintf("%s\nMULTI\nEVAL %q 0\nDEBUG SLEEP 3600\nSET key finished\nEXEC\n", authenticate, "redis.log(redis.LOG_WARNING, 'in mid-request')"))
		lab.Eventually(t, "the request has begun", func() bool { return strings.Contains(c.logs(), "in mid-request") })
		c.stop(func() {})
		d.owns(t, "dump.rdb")

		c = start()
		lab.Contains(t, c.askRedis("GET key\n"+authenticate+"\nGET key\nCONFIG GET maxmemory\nSET key killed"), "-NOAUTH", "\nfinished\r", fmt.Sprint("\n", 64<<20, "\r"))

		c.killAndRestart()
		lab.Contains(t, c.askRedis("GET key\n"+authenticate+"\nGET key"), "-NOAUTH", "\nkilled\r")

		// The manual says what an exec sees, and how it gets the workload's user and secrets.
		lab.Contains(t, engine.Podman(t, "exec", c.id, "redis-cli", "ping"), "NOAUTH")
		lab.Contains(t, engine.Podman(t, "exec", c.id, "initbox", "exec", "--expand", "--", "redis-cli", "-a", "${REDIS_PASSWORD}", "ping"), "PONG")
		c.awaitHealth()
		lab.Contains(t, c.askRedis(authenticate+"\nCONFIG SET requirepass other"), "+OK\r\n+OK")
		if c.isHealthy() {
			t.Error("the HEALTHCHECK passes with a wrong password")
		}
		c.stop(func() {})
	})
}
