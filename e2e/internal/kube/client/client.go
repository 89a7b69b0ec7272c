// Package client calls an API server that a test has started. The stand-ins for the controllers use it too.
package client

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Client has all rights.
type Client struct {
	url, token  string
	certificate []byte
	http        *http.Client
}

// New returns a Client for a server that has this certificate.
func New(url, token string, certificate []byte) *Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &Client{url, token, certificate, &http.Client{Transport: transport, Timeout: time.Minute}}
}

// Kubeconfig returns the file with which another program becomes this client.
func (c *Client) Kubeconfig() string {
	certificate, _ := json.Marshal(c.certificate) // Bytes always marshal.
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority-data": %s}}],
		"users": [{"name": "test", "user": {"token": %q}}]}`, c.url, certificate, c.token)
}

// FromKubeconfig is the reverse of Kubeconfig.
func FromKubeconfig(content []byte) (*Client, error) {
	var config struct {
		Clusters [1]struct {
			Cluster struct {
				Server      string
				Certificate []byte `json:"certificate-authority-data"`
			}
		}
		Users [1]struct{ User struct{ Token string } }
	}
	err := json.Unmarshal(content, &config)
	return New(config.Clusters[0].Cluster.Server, config.Users[0].User.Token, config.Clusters[0].Cluster.Certificate), err
}

// Request makes one call, with JSON. A reply that is no success is an error.
func (c *Client) Request(method, path string, body []byte) (reply []byte, err error) {
	request, err := http.NewRequest(method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	reply, err = io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, cmp.Or(err, response.Body.Close())
}
