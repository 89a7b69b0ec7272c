package procfs

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// Children lists the children of a process. It needs a kernel with CONFIG_PROC_CHILDREN.
func (fs *FS) Children(pid int) ([]int, error) {
	threads, err := fs.at(pid, "/task").readNumbers(nil)
	if err != nil {
		return nil, err
	}
	var children []int
	for _, thread := range threads {
		list, err := fs.at(pid, "/task/"+strconv.Itoa(thread)+"/children").readAll(unix.SYS_READ)
		// Any thread but the first may have gone since it was listed.
		if err != nil && (thread == pid || !errors.Is(err, unix.ENOENT)) {
			return nil, err
		}
		for field := range bytes.FieldsSeq(list) {
			if child, ok := number(field); ok {
				children = append(children, child)
			}
		}
	}
	return children, nil
}
