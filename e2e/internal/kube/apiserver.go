// Package kube runs a real kube-apiserver for a test.
package kube

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube/client"
	"initbox/e2e/internal/lab"
)

// APIServer listens on loopback, and has no node and no controller.
type APIServer struct{ *client.Client }

// Start starts an APIServer, which ends with the test.
func Start(t *testing.T) *APIServer {
	dir, etcd, peers, port := t.TempDir(), "http://127.0.0.1:"+lab.FreePort(t), "http://127.0.0.1:"+lab.FreePort(t), lab.FreePort(t)
	token := rand.Text()
	lab.Must(t, os.WriteFile(dir+"/tokens", []byte(token+",test,test,system:masters\n"), 0o600))
	lab.Host(t, lab.Which(t, "openssl"), "req", "-x509", "-newkey=rsa:2048", "-noenc", "-subj=/CN=test", "-addext=subjectAltName=IP:127.0.0.1",
		"-keyout", dir+"/key", "-out", dir+"/certificate").MustSucceed()
	s := &APIServer{client.New("https://127.0.0.1:"+port, token, []byte(lab.Read(t, dir+"/certificate")))}

	lab.Daemon(t, dir, "etcd", "--data-dir=data", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	lab.Daemon(t, dir, "kube-apiserver", "--etcd-servers="+etcd, "--secure-port="+port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=certificate", "--tls-private-key-file=key", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file=key", "--service-account-signing-key-file=key",
		"--disable-admission-plugins=ServiceAccount",
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	lab.Eventually(t, "the API server is ready", func() bool {
		_, err := s.Request(http.MethodGet, "/readyz", nil)
		return err == nil
	})
	return s
}

// DryRun is an option of Create: the server admits the object, and does not store it.
const DryRun = "&dryRun=All"

// Create returns the object as the server has admitted it. An unknown field is an error.
func (s *APIServer) Create(t *testing.T, namespace, options string, o engine.Object) (engine.Object, error) {
	path := fmt.Sprint("/apis/", o["apiVersion"])
	if o["apiVersion"] == "v1" {
		path = "/api/v1"
	}
	if namespace != "" {
		path += "/namespaces/" + namespace
		delete(o["metadata"].(engine.Object), "namespace")
	}
	resource := strings.Replace(strings.ToLower(fmt.Sprint(o["kind"]))+"s", "policys", "policies", 1)
	body, err := json.Marshal(o)
	lab.Must(t, err)
	reply, err := s.Request(http.MethodPost, path+"/"+resource+"?fieldValidation=Strict"+options, body)
	if err != nil {
		return nil, err
	}
	return engine.Document(t, string(reply), ""), nil
}

// MustCreate is Create for an object that has to be admitted.
func (s *APIServer) MustCreate(t *testing.T, namespace, options string, o engine.Object) engine.Object {
	t.Helper()
	created, err := s.Create(t, namespace, options, o)
	lab.Must(t, err)
	return created
}

// Add creates an object that is given in YAML.
func (s *APIServer) Add(t *testing.T, namespace, object string) {
	t.Helper()
	s.MustCreate(t, namespace, "", engine.Document(t, object, ""))
}

// Define makes a kind of version v1alpha1 that takes any fields. A controller needs no more of its definitions.
func (s *APIServer) Define(t *testing.T, group, kind string, hasOwnStatus bool) {
	plural, subresources := strings.ToLower(kind)+"s", "{}"
	if hasOwnStatus {
		subresources = "{status: {}}"
	}
	s.Add(t, "", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s}, spec: {
		group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s}, versions: [{
			name: v1alpha1, served: true, storage: true, subresources: %[4]s,
			schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, kind, subresources))
	lab.Eventually(t, plural+" are served", func() bool {
		_, err := s.Request(http.MethodGet, "/apis/"+group+"/v1alpha1/"+plural, nil)
		return err == nil
	})
}
