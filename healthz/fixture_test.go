package healthz

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"initbox/healthz/internal/server"
	"initbox/internal/proc"
	"initbox/internal/procfs"
)

// files is a root with a /proc and a /sys, by path. Content that begins with "-> " makes a link.
type files map[string]string

// add writes the stat of a process, and the cgroup of one that has one.
func (f files) add(p procfs.Process, membership string) {
	f[fmt.Sprintf("proc/%d/stat", p.PID)] = fmt.Sprintf("%d (%s) %c %d %d %d 0 -1 %d 0 0 0 0 0 0 0 0 20 0 %d 0 %d 0\n",
		p.PID, p.Name, p.State, p.Parent, p.Group, p.Session, map[bool]int{true: 0x40}[p.OnlyForked], p.Threads, p.Started)
	if membership != "" {
		f[fmt.Sprintf("proc/%d/cgroup", p.PID)] = membership
	}
}

func live(pid, parent int, name string, threads int) procfs.Process {
	return procfs.Process{PID: pid, Parent: parent, Name: name, State: 'S', Threads: threads, Group: 1, Session: 1}
}

func zombie(pid, parent int) procfs.Process {
	return procfs.Process{PID: pid, Parent: parent, Name: "git", State: 'Z', Threads: 1}
}

// limit writes "pids.current pids.max" to a directory below /sys/fs/cgroup.
func (f files) limit(dir, figures string) {
	current, limit, _ := strings.Cut(figures, " ")
	f["sys/fs/cgroup/"+dir+"/pids.current"], f["sys/fs/cgroup/"+dir+"/pids.max"] = current+"\n", limit+"\n"
}

// write returns the root. ROOT in a file's content stands for it.
func (f files) write(t *testing.T) string {
	root := t.TempDir()
	for name, content := range f {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(strings.ReplaceAll(content, "ROOT", root)), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// monitor watches the fixture as its PID 1, without an RLIMIT_NPROC.
func (f files) monitor(t *testing.T, options Options) *Monitor {
	c, err := newChecker(options, &procfs.FS{Root: f.write(t)})
	if err != nil {
		t.Fatal(err)
	}
	c.own.UserLimit = func(*procfs.FS) (int, bool) { return 0, false }
	known := func() proc.Known {
		return proc.Known{Counts: proc.Counts{Reaped: 7, EndedAsOrphans: 2, EndedByName: 3, EndedAsStuck: 4}}
	}
	return &Monitor{checker: c, server: new(server.Server), service: Service{Version: "v1", Known: known}}
}

// page returns what a server answers, without the last line end.
func page(s *server.Server, path string) string {
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, httptest.NewRequest("GET", path, nil))
	return strings.TrimSuffix(answer.Body.String(), "\n")
}
