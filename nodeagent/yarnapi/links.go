package yarnapi

import (
	"net/http"
	"net/url"

	"github.com/bobbin/bobbin/internal/ids"
)

// Links sends those who follow a framework's link to a NodeManager's pages on to the managers', which say who may see what.
// pages returns their address, if it is known.
func Links(node string, pages func() string) http.Handler {
	redirect := func(w http.ResponseWriter, r *http.Request, path string, query url.Values) {
		if host := pages(); host != "" {
			http.Redirect(w, r, (&url.URL{Scheme: "https", Host: host, Path: path, RawQuery: query.Encode()}).String(), http.StatusFound)
		} else {
			http.Error(w, "this node has yet to hear where the managers' pages are; use `bobbin ui`", http.StatusServiceUnavailable)
		}
	}
	logs := func(w http.ResponseWriter, r *http.Request) {
		container, err := ids.ParseContainer(r.PathValue("container"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		query := url.Values{"container": {container.String()}}
		if file := r.PathValue("file"); file == "stdout" || file == "stderr" {
			query.Set("stream", file)
		}
		redirect(w, r, "/applications/"+container.Application.String()+"/logs", query)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/node/containerlogs/{container}/{user}", logs)
	mux.HandleFunc("/node/containerlogs/{container}/{user}/{file...}", logs)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { redirect(w, r, "/nodes/"+node, nil) })
	return mux
}
