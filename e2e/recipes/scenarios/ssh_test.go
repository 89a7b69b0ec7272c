//go:build scenarios

package scenarios

import (
	"crypto/ed25519"
	"io"
	"net"
	"os/exec"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"initbox/e2e/internal/lab"
)

// moveToSSH gives the remote the URL of an ssh server that lets anyone fetch. It counts that server's connections.
func (r *remote) moveToSSH() (connections *atomic.Int32) {
	_, key, err := ed25519.GenerateKey(nil)
	lab.Must(r.t, err)
	signer, err := ssh.NewSignerFromKey(key)
	lab.Must(r.t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(signer)
	connections = new(atomic.Int32)
	address := serve(r.t, func(connection net.Conn) {
		_, sessions, requests, err := ssh.NewServerConn(connection, config)
		if err != nil {
			return
		}
		connections.Add(1)
		go ssh.DiscardRequests(requests)
		for session := range sessions {
			go r.uploadPack(session)
		}
	})
	r.url = "ssh://git@" + address + "/repo.git"
	return connections
}

// uploadPack answers any command with the remote's pack. If that fails, the client has gone, or will tell.
func (r *remote) uploadPack(session ssh.NewChannel) {
	channel, requests, err := session.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	for request := range requests {
		_ = request.Reply(request.Type == "exec", nil)
		if request.Type == "exec" {
			break
		}
	}
	go ssh.DiscardRequests(requests)
	cmd := exec.Command("git", "upload-pack", r.dir)
	cmd.Stdout = channel
	if r.isSlow.Load() {
		cmd.Stdout = slowWriter{channel}
	}
	input, _ := cmd.StdinPipe()
	go func() {
		_, _ = io.Copy(input, channel)
		_ = input.Close()
	}()
	if cmd.Run() == nil {
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
	}
}
