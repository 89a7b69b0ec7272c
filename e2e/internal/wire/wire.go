// Package wire speaks as much of gRPC and of protocol buffers as one render by Argo CD's repo-server takes.
package wire

import (
	"encoding/binary"
	"net/http"
)

// RenderPath is the call that renders an Application.
const RenderPath = "/repository.RepoServerService/GenerateManifest"

// These are the numbers of the fields, by the message that they are in.
const (
	RequestRepository = 1
	RequestRevision   = 2
	RequestName       = 5
	RequestSource     = 10

	RepositoryURL = 1

	SourceURL    = 1
	SourcePath   = 2
	SourcePlugin = 11

	PluginName = 1

	ReplyManifests = 1
)

// Protocols are those of gRPC without TLS.
func Protocols() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

// Message holds the values of each field that is a text or another message.
type Message map[uint64][]string

const isNumber, hasLength = 0, 2

// Encode returns m as a value for another message.
func (m Message) Encode() string {
	var encoded []byte
	for field, values := range m {
		for _, value := range values {
			encoded = binary.AppendUvarint(encoded, field<<3|hasLength)
			encoded = append(binary.AppendUvarint(encoded, uint64(len(value))), value...)
		}
	}
	return string(encoded)
}

// Decode skips the fields that are numbers. It panics on what is no message.
func Decode(encoded string) Message {
	m, rest := Message{}, []byte(encoded)
	next := func() uint64 {
		n, size := binary.Uvarint(rest)
		if size <= 0 {
			panic("a number is cut short")
		}
		rest = rest[size:]
		return n
	}
	for len(rest) > 0 {
		key, numberOrLength := next(), next()
		if key&7 != isNumber {
			m[key>>3], rest = append(m[key>>3], string(rest[:numberOrLength])), rest[numberOrLength:]
		}
	}
	return m
}

// Text returns the first value of a field, or "".
func (m Message) Text(field uint64) string { return append(m[field], "")[0] }

// Frame returns m as the body of a call or of a reply.
func (m Message) Frame() []byte {
	const uncompressed = 0
	encoded := m.Encode()
	return append(binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(encoded))), encoded...)
}

// Unframe is the reverse of Frame.
func Unframe(body []byte) Message {
	const header = 5
	return Decode(string(body[header:]))
}
