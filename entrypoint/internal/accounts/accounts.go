// Package accounts resolves USER[:GROUP] through the passwd and group files.
package accounts

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
)

// These are the image's files of users and groups.
const (
	PasswdFile = "/etc/passwd"
	GroupFile  = "/etc/group"
)

// User holds the ids that a process is to run with.
type User struct {
	UID, GID int
	// Groups are the supplementary groups.
	Groups []int
	// Home is empty for a user without an entry.
	Home string
	// GroupGiven says that GID was asked for, and is not just the user's default.
	GroupGiven bool
}

// The columns of the two files.
const (
	nameColumn, idColumn  = 0, 2
	gidColumn, homeColumn = 3, 5
	membersColumn         = 3
)

// CheckSpec reports whether spec has the form USER[:GROUP].
func CheckSpec(spec string) error {
	if name, group, _ := strings.Cut(spec, ":"); name == "" || strings.Contains(group, ":") {
		return errors.New("use USER or USER:GROUP, each a name or a number")
	}
	return nil
}

// Resolve looks up USER[:GROUP]. A uid without an entry gets the group of the same number, never
// root's group. With a GROUP there are no supplementary groups.
func Resolve(spec string) (User, error) {
	name, group, _ := strings.Cut(spec, ":")
	user := User{GroupGiven: group != ""}
	uid, entry, ok := find(PasswdFile, name)
	if !ok {
		return user, fmt.Errorf("%s has no user %q; add it to the image, or give a uid", PasswdFile, name)
	}
	if info, err := os.Stat(PasswdFile); uid == 0 && name != "root" && name != "0" && err == nil && info.Mode()&0o022 != 0 {
		return user, fmt.Errorf("%s gives %q the uid 0, and others than root can write that file; restore it, or give a uid", PasswdFile, name)
	}
	user.UID, user.GID = uid, uid
	if len(entry) > homeColumn {
		if gid, ok := parseID(entry[gidColumn]); ok {
			user.GID = gid
		}
		user.Home = entry[homeColumn]
	}
	if user.GroupGiven {
		user.GID, _, ok = find(GroupFile, group)
		if !ok {
			return user, fmt.Errorf("%s has no group %q; add it to the image, or give a gid", GroupFile, group)
		}
	} else if entry != nil {
		user.Groups = groupsOf(entry[nameColumn])
	}
	return user, nil
}

// HomeOf returns the home directory in the entry of uid, or "".
func HomeOf(uid int) string {
	user, _ := Resolve(strconv.Itoa(uid)) // A number always resolves.
	return user.Home
}

// AddedGroups returns the groups of this process that the runtime has added, such as a pod's fsGroup. It leaves
// out root's group, and the groups that the image's own files give to the present user.
func AddedGroups() []int {
	groups, _ := os.Getgroups() // It fails only for a bad buffer.
	groups = slices.DeleteFunc(groups, func(gid int) bool { return gid == 0 })
	if len(groups) == 0 {
		return nil
	}
	present, _ := Resolve(strconv.Itoa(os.Geteuid())) // A number always resolves.
	return slices.DeleteFunc(groups, func(gid int) bool { return gid == present.GID || slices.Contains(present.Groups, gid) })
}

// HasUID reports whether the passwd file at path has an entry for uid.
func HasUID(path string, uid int) bool {
	_, entry, _ := find(path, strconv.Itoa(uid))
	return entry != nil
}

// find looks up key, a name or a number, in the file at path. A number is ok even without an entry.
func find(path, key string) (id int, entry []string, ok bool) {
	wanted, numeric := parseID(key)
	for entry := range entries(path) {
		id, valid := parseID(entry[idColumn])
		matches := entry[nameColumn] == key
		if numeric {
			matches = id == wanted
		}
		if valid && matches {
			return id, entry, true
		}
	}
	return wanted, nil, numeric
}

func groupsOf(name string) []int {
	var groups []int
	for entry := range entries(GroupFile) {
		gid, valid := parseID(entry[idColumn])
		isMember := len(entry) > membersColumn && slices.Contains(strings.Split(entry[membersColumn], ","), name)
		if valid && isMember {
			groups = append(groups, gid)
		}
	}
	return groups
}

// entries yields the columns of each line, in a slice that it reuses. A missing file has no entries, as in a scratch image.
func entries(path string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		content, _ := os.ReadFile(path)
		var entry []string
		for line := range strings.Lines(string(content)) {
			entry = slices.AppendSeq(entry[:0], strings.SplitSeq(strings.TrimSpace(line), ":"))
			if len(entry) > idColumn && !strings.HasPrefix(line, "#") && !yield(entry) {
				return
			}
		}
	}
}

// parseID refuses the highest id, which to the kernel means "leave unchanged".
func parseID(s string) (int, bool) {
	id, err := strconv.ParseUint(s, 10, 32)
	return int(id), err == nil && id != 1<<32-1
}
