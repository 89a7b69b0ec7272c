package lab

import (
	"encoding/json"
	"strings"
	"testing"

	"initbox/e2e/internal/protocol"
)

// Serve starts a container whose workload takes orders through Do and Call, and reaps only what
// Call starts. spec.Args, which may be empty, go in front of that workload.
func Serve(t testing.TB, spec Spec) *Box {
	t.Helper()
	spec.Args = append(spec.Args[:len(spec.Args):len(spec.Args)], "actor", "serve")
	b := Start(t, spec)
	b.Do("nap 0")
	return b
}

// Do has a serving actor take steps.
func (b *Box) Do(steps ...string) {
	b.t.Helper()
	for _, step := range steps {
		b.request(protocol.Request{Step: step})
	}
}

// Send is Do that does not wait. No other order may follow it.
func (b *Box) Send(steps ...string) {
	b.t.Helper()
	for _, step := range steps {
		Must(b.t, json.NewEncoder(b.input).Encode(protocol.Request{Step: step}))
	}
}

// Run has a serving actor run a command.
func (b *Box) Run(args ...string) Result {
	b.t.Helper()
	return b.Call(protocol.Call{Args: args})
}

// Call is Run with more control.
func (b *Box) Call(call protocol.Call) Result {
	b.t.Helper()
	return b.request(protocol.Request{Call: call})
}

func (b *Box) request(request protocol.Request) Result {
	b.t.Helper()
	Must(b.t, json.NewEncoder(b.input).Encode(request))
	var line string
	b.Until("the actor answers", func() (whole bool) {
		line, _, whole = strings.Cut(b.Stdout()[b.answered:], "\n")
		return whole
	})
	b.answered += len(line) + 1
	result := Result{t: b.t}
	Must(b.t, json.Unmarshal([]byte(line), &result.Result))
	return result
}
