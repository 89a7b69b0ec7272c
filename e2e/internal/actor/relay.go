package main

import (
	"io"
	"net"
	"os"
	"time"
)

// relay-from PATH copies one connection to a Unix socket to standard output, and relay-to PATH
// copies standard input to that socket: the plumbing of a Node.js pipeline.
func init() {
	steps["relay-from"] = func(w words) {
		listener, err := net.Listen("unix", w.text(0))
		must(err)
		connection, err := listener.Accept()
		must(err)
		_, err = io.Copy(os.Stdout, connection)
		must(err)
	}
	steps["relay-to"] = func(w words) {
		connection, err := net.Dial("unix", w.text(0))
		for ; err != nil; connection, err = net.Dial("unix", w.text(0)) {
			time.Sleep(time.Millisecond)
		}
		_, err = io.Copy(connection, os.Stdin)
		must(err)
	}
}
