package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/accounts"
	"initbox/entrypoint/internal/envfile"
	"initbox/entrypoint/internal/volume"
	"initbox/internal/log"
	"initbox/internal/program"
)

func readUserName(name string) (string, error) {
	if !envfile.ValidName(name) {
		return "", errors.New("use a user name of letters, digits, _ and -, such as default")
	}
	return name, nil
}

func (s *startup) passwdStep(written string) (step, error) {
	parsed, err := parseValue(written, readUserName)
	get := func() (string, error) { return parsed.forRoot(s) }
	describe := func() {
		if who, err := s.finalUser(); err == nil && accounts.HasUID(s.passwdFile(), who.UID) {
			s.tell("add no passwd entry, since %s has one", who.name())
		} else {
			s.tell("add the passwd entry %s", written)
		}
	}
	return step{describe: describe, check: errorOf(get), do: func() error {
		name, nameErr := get()
		who, err := s.finalUser()
		if nameErr == nil && err == nil {
			s.ensurePasswdEntry(name, who)
		}
		return cmp.Or(nameErr, err)
	}}, err
}

// ensurePasswdEntry gives user an entry in the passwd file, or else through nss_wrapper. It only warns
// if both fail, since most workloads need no entry.
func (s *startup) ensurePasswdEntry(name string, user identity) {
	file := s.passwdFile()
	if accounts.HasUID(file, user.UID) {
		return
	}
	home := s.homeOf(user)
	if !filepath.IsAbs(home) || strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	entry := fmt.Sprintf("%s:x:%d:%d:%[1]s:%[4]s:%[5]s\n", name, user.UID, user.GID, home, program.Shell)
	existing, readErr := os.ReadFile(file) // A scratch image has none.
	if len(existing) > 0 && existing[len(existing)-1] != '\n' {
		entry = "\n" + entry
	}
	if appendTo(file, entry) == nil {
		if errors.Is(readErr, os.ErrNotExist) {
			_ = os.Chmod(file, 0o644) // The file is new, and the umask may have made it unreadable.
		}
	} else if !s.useNSSWrapper(string(existing) + entry) {
		log.Warnf("%s has no passwd entry, so ssh will refuse to run; make %s writable (chmod g=u), or install nss_wrapper in the image",
			user.name(), accounts.PasswdFile)
	}
}

// passwdFile returns the path of the passwd file that the workload will consult.
func (s *startup) passwdFile() string {
	return cmp.Or(s.rootsEnv().Get("NSS_WRAPPER_PASSWD"), accounts.PasswdFile)
}

func appendTo(name, line string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}

// useNSSWrapper makes the workload's C library read passwd in place of the real file, and reports whether it could.
func (s *startup) useNSSWrapper(passwd string) bool {
	library := findNSSWrapper()
	if library == "" {
		return false
	}
	var entries strings.Builder
	for line := range strings.Lines(passwd) {
		if strings.Count(line, ":") == 6 && line[0] != '#' { // Any other line makes nss_wrapper give up.
			entries.WriteString(line)
		}
	}
	file := s.keepPasswd(entries.String())
	if file == "" {
		return false
	}
	groups := accounts.GroupFile // nss_wrapper does nothing unless it is given a group file too.
	if _, err := os.Stat(groups); err != nil {
		groups = os.DevNull
	}
	s.env.Set("NSS_WRAPPER_PASSWD", file)
	s.env.Set("NSS_WRAPPER_GROUP", cmp.Or(s.env.Get("NSS_WRAPPER_GROUP"), groups))
	if preload := s.env.Get("LD_PRELOAD"); !strings.Contains(preload, "libnss_wrapper") {
		s.env.Set("LD_PRELOAD", strings.TrimSuffix(library+":"+preload, ":"))
	}
	return true
}

// keepPasswd puts the content of a passwd file where the workload can read it, and returns that path or "".
func (s *startup) keepPasswd(content string) string {
	// The name follows from the content, so that a probe which runs all day leaves one file.
	name := fmt.Sprintf("initbox-passwd-%d-%x", os.Geteuid(), crc32.ChecksumIEEE([]byte(content)))
	for _, temporary := range temporaryDirectories() {
		dir, err := volume.Guard{}.OpenDir(temporary, volume.Fail)
		if err != nil {
			continue
		}
		err = dir.Replace(volume.File{Name: name, Content: content, Mode: 0o444, IsExact: true})
		dir.Close()
		if err == nil {
			return below(temporary, name)
		}
	}
	if s.Exec {
		return ""
	}
	// A file in memory lasts only while a process holds it open, and ssh closes all that it inherits.
	fd, file := inMemory()
	if file == "" || os.WriteFile(file, []byte(content), 0) != nil || unix.Fchmod(fd, 0o444) != nil {
		return ""
	}
	s.held, s.Stay = append(s.held, fd), true
	return file
}

func findNSSWrapper() string {
	for _, dir := range []string{"/usr/lib/*-linux-*", "/usr/lib64", "/usr/lib", "/usr/local/lib", "/lib64", "/lib"} {
		if found, _ := filepath.Glob(dir + "/libnss_wrapper.so*"); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}
