package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Application is what a render is of. With no Plugin, Argo CD discovers the tool.
type Application struct{ Name, URL, Commit, Path, Plugin string }

// Render asks the repo-server at address for an Application's manifests, as the application controller does.
func Render(ctx context.Context, address string, app Application) (manifests []string, err error) {
	source := Message{SourceURL: {app.URL}, SourcePath: {app.Path}}
	if app.Plugin != "" {
		source[SourcePlugin] = []string{Message{PluginName: {app.Plugin}}.Encode()}
	}
	call := Message{
		RequestRepository: {Message{RepositoryURL: {app.URL}}.Encode()},
		RequestRevision:   {app.Commit},
		RequestName:       {app.Name},
		RequestSource:     {source.Encode()},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+RenderPath, bytes.NewReader(call.Frame()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	reply, err := (&http.Transport{Protocols: Protocols(), DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(reply.Body)
	if err := errors.Join(err, reply.Body.Close()); err != nil {
		return nil, err
	}
	field := func(name string) string { return cmp.Or(reply.Trailer.Get(name), reply.Header.Get(name)) }
	if status := field("Grpc-Status"); status != "0" {
		message, err := url.PathUnescape(field("Grpc-Message"))
		return nil, errors.Join(fmt.Errorf("status %s: %s", status, message), err)
	}
	return Unframe(body)[ReplyManifests], nil
}
