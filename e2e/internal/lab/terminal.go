package lab

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// attachTerminal returns a function that waits, once the container has ended, for the last output.
func (b *Box) attachTerminal() (drained func()) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	Must(b.t, err)
	Must(b.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	Must(b.t, err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Must(b.t, err)
	b.t.Cleanup(func() { _ = master.Close() })
	b.input, b.cmd.Stdin, b.cmd.Stdout, b.cmd.Stderr = master, slave, slave, slave
	b.cmd.SysProcAttr.Setctty = true
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(&b.stdout, master) // It ends with EIO.
		close(copied)
	}()
	return func() {
		_ = slave.Close()
		<-copied
	}
}

// Resize changes the size of the container's terminal.
func (b *Box) Resize(rows, columns uint16) {
	b.t.Helper()
	master, _ := b.input.(*os.File)
	Must(b.t, unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
}
