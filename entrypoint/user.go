package entrypoint

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/accounts"
	"initbox/entrypoint/internal/volume"
	"initbox/internal/threads"
)

// identity is who the workload is to be.
type identity struct {
	accounts.User
	// spec is the USER[:GROUP] that asks for it, if any does, and flag the setting that it is from.
	spec term
	flag string
	// changes says that we are someone else now.
	changes bool
}

func (i identity) named() bool { return i.spec.written != "" }

func (i identity) name() string {
	if i.spec.hidden() {
		return i.spec.written
	}
	return fmt.Sprint("uid ", i.UID)
}

// owner is whom to give files to. If no user was named, root has no need of other people's.
func (i identity) owner() *volume.Owner {
	if !i.named() || os.Geteuid() != 0 {
		return nil
	}
	return &volume.Owner{UID: i.UID, GID: i.GID}
}

func parseUser(x expander, value string) (term, error) {
	spec, err := x.term(value)
	if err == nil {
		err = accounts.CheckSpec(spec.text)
	}
	return spec, err
}

// planUser is there even when no user is set, since an env file or a hook may still name one.
func planUser(s *startup, _ string) ([]action, error) {
	return []action{{describe: s.describeUser, check: s.checkUser, do: s.changeUser}}, nil
}

func (s *startup) describeUser() string {
	switch who, _ := s.finalUser(); {
	case !who.changes:
		return ""
	case who.spec.hidden():
		return "become " + who.spec.written
	default:
		return fmt.Sprintf("become %s: uid %d, gid %d, groups %v, HOME %s", who.spec, who.UID, who.GID, who.Groups, s.homeOf(who))
	}
}

func (s *startup) checkUser() error {
	who, err := s.finalUser()
	if !who.changes {
		return err
	}
	s.foreseen.home = s.homeOf(who)
	if os.Geteuid() != 0 && !capable(unix.CAP_SETGID) {
		return s.cannotBecome(who, fmt.Errorf("this is uid %d", os.Geteuid()))
	}
	return nil
}

func (s *startup) changeUser() error {
	who, err := s.finalUser()
	s.lateUser.over = true
	if !who.changes {
		return err
	}
	s.env.Set("HOME", s.homeOf(who))
	nothingToHide := s.eraseWithheld()
	shareStreams(who.User)
	if err = threads.OnEvery(func() error { return become(who.User) }); err == nil && nothingToHide {
		// The change has made our /proc directory root's, where scripts look for /proc/1/fd/1.
		err = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	}
	if err != nil {
		return s.cannotBecome(who, err)
	}
	return nil
}

// homeOf returns the workload's HOME. A new user's is the one in its passwd entry. Without an entry,
// a HOME that somebody chose is kept, but not the one that a runtime sets for the starting user.
func (s *startup) homeOf(who identity) string {
	home := s.env.Get("HOME")
	switch {
	case !who.changes:
		return home
	case who.Home != "":
		return who.Home
	case home == "", home == "/root", home == accounts.HomeOf(os.Geteuid()):
		return "/"
	}
	return home
}

func (s *startup) cannotBecome(who identity, err error) error {
	if errors.Is(err, threads.ErrSignalQueueFull) {
		return s.blame(who.flag, "", fmt.Errorf("cannot become %s: %w", who.spec, err))
	}
	wayOut := "drop " + s.setting(who.flag)
	if os.Geteuid() != 0 {
		wayOut = "use --user-if-root (INITBOX_USER_IF_ROOT), or " + wayOut
	}
	// The way out names the setting, so the problem need not.
	return problem{cause: fmt.Errorf("cannot become %s: %w; start as root with CAP_SETUID and CAP_SETGID and with those ids mapped, or %s", who.spec, err, wayOut)}
}

// finalUser looks the user up once, and again after anything that may have created or named it.
func (s *startup) finalUser() (identity, error) {
	if s.identity != nil {
		return *s.identity, nil
	}
	who := identity{User: accounts.User{UID: os.Geteuid(), GID: os.Getegid()}, flag: "user"}
	value, late := cmp.Or(s.User, s.lateUser.user), s.lateUser.user
	if value == "" && who.UID == 0 {
		who.flag, value, late = "user-if-root", cmp.Or(s.UserIfRoot, s.lateUser.ifRoot), s.lateUser.ifRoot
	}
	if late != "" {
		s.Variables = append(s.Variables[:len(s.Variables):len(s.Variables)], variableOf(who.flag))
	}
	if value != "" {
		if err := with(s, parseUser, value, who.resolve)(); err != nil {
			return identity{spec: term{written: value}}, s.blame(who.flag, value, err)
		}
	}
	s.identity = &who
	return who, nil
}

// resolve turns who we are into who spec names.
func (i *identity) resolve(spec term) error {
	user, err := accounts.Resolve(spec.text)
	if err != nil && spec.hidden() {
		err = fmt.Errorf("what it expands to is not in %s and %s; add it to the image, or give ids", accounts.PasswdFile, accounts.GroupFile)
	}
	if err != nil {
		return fmt.Errorf("cannot become %s: %w", spec, err)
	}
	i.spec = spec
	i.changes = user.UID != i.UID || user.GroupGiven && user.GID != i.GID
	if i.changes {
		i.User = user
	}
	return nil
}
