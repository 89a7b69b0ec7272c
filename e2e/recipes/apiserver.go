package recipes

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

// apiServer is a real kube-apiserver on loopback, with no node and no controller. Its namespace
// "restricted" enforces that Pod Security level, and "default" none.
type apiServer struct {
	url, token string
	client     *http.Client
}

func startAPIServer(t *testing.T) *apiServer {
	dir, etcd, peers, port := t.TempDir(), "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t), freePort(t)
	s := &apiServer{url: "https://127.0.0.1:" + port, token: rand.Text()}
	lab.Must(t, os.WriteFile(dir+"/tokens", []byte(s.token+",test,test,system:masters\n"), 0o600))
	lab.Host(t, lab.Which(t, "openssl"), "req", "-x509", "-newkey=rsa:2048", "-noenc", "-subj=/CN=test", "-addext=subjectAltName=IP:127.0.0.1",
		"-keyout", dir+"/key", "-out", dir+"/certificate").MustSucceed()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(lab.Read(t, dir+"/certificate")))
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: lab.Deadline}

	startDaemon(t, dir, "etcd", "--data-dir=data", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	startDaemon(t, dir, "kube-apiserver", "--etcd-servers="+etcd, "--secure-port="+port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=certificate", "--tls-private-key-file=key", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file=key", "--service-account-signing-key-file=key",
		"--disable-admission-plugins=ServiceAccount",
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	lab.Eventually(t, "the API server is ready", func() bool {
		_, err := s.request(http.MethodGet, "/readyz", nil)
		return err == nil
	})
	s.mustCreate(t, "", "", engine.Document(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, ""))
	return s
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	lab.Must(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func startDaemon(t *testing.T, dir, name string, args ...string) {
	var output bytes.Buffer
	cmd := exec.Command(lab.Which(t, name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	lab.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have failed already.
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s ended with:\n%s", name, output.Bytes()[max(0, output.Len()-1500):])
		}
	})
}

func (s *apiServer) request(method, path string, body []byte) (reply []byte, err error) {
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	reply, err = io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, cmp.Or(err, response.Body.Close())
}

const dryRun = "&dryRun=All"

// create returns the object as the server has admitted it. An unknown field is an error.
func (s *apiServer) create(t *testing.T, namespace, options string, o object) (object, error) {
	path := "/apis/" + text(o, "apiVersion")
	if o["apiVersion"] == "v1" {
		path = "/api/v1"
	}
	if namespace != "" {
		path += "/namespaces/" + namespace
		delete(o["metadata"].(object), "namespace")
	}
	resource := strings.Replace(strings.ToLower(text(o, "kind"))+"s", "policys", "policies", 1)
	body, err := json.Marshal(o)
	lab.Must(t, err)
	reply, err := s.request(http.MethodPost, path+"/"+resource+"?fieldValidation=Strict"+options, body)
	if err != nil {
		return nil, err
	}
	return engine.Document(t, string(reply), ""), nil
}

func (s *apiServer) mustCreate(t *testing.T, namespace, options string, o object) object {
	t.Helper()
	created, err := s.create(t, namespace, options, o)
	lab.Must(t, err)
	return created
}

// podOf is the pod that the controllers would make of a Deployment.
func podOf(deployment object) object {
	metadata := object{"name": "pod", "labels": at(deployment, "spec/template/metadata/labels"), "annotations": at(deployment, "spec/template/metadata/annotations")}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": at(deployment, "spec/template/spec")}
}

// admit has the server accept a Deployment and its pod, and returns the pod's spec.
func (s *apiServer) admit(t *testing.T, namespace string, deployment object) object {
	t.Helper()
	s.mustCreate(t, namespace, dryRun, deployment)
	return s.mustCreate(t, namespace, dryRun, podOf(deployment))["spec"].(object)
}
