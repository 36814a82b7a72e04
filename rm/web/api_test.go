package web

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
)

func (oneApplication) List(context.Context, *pb.ListApplications) (*pb.ApplicationList, error) {
	return new(pb.ApplicationList), nil
}

func (oneApplication) ReadLogs(_ context.Context, _ *pb.LogRequest, send func(*pb.LogChunks) error) error {
	return send(&pb.LogChunks{Notices: []string{"node-3 is lost"}})
}

func TestTheAPIRefusesInJSONWhatItWouldIgnore(t *testing.T) {
	site := New(oneApplication{}, "", "").Handler()
	for path, want := range map[string]struct {
		code int
		says string
	}{
		"/applications?state=running&tag=a&tag=b": {http.StatusOK, ""},
		"/applications?states=running":            {http.StatusBadRequest, `no parameter "states"; this call takes search, state,`},
		"/applications?user=ada&user=bob":         {http.StatusBadRequest, "user may be given only once"},
		"/applications?user=ada;limit=1":          {http.StatusBadRequest, "semicolon"},
		"/applications/a/logs.txt?task=1":         {http.StatusBadRequest, `"task"`},
		"/cluster?limit=1":                        {http.StatusBadRequest, "takes none"},
		"/apps":                                   {http.StatusNotFound, `no path "/api/v1/apps"`},
		"/applications/a/kill":                    {http.StatusMethodNotAllowed, "takes POST"},
	} {
		answer := get(site, apiPrefix+path)
		var body map[string]any
		err := json.Unmarshal(answer.Body.Bytes(), &body)
		if said, _ := body["error"].(string); err != nil || answer.Code != want.code || !strings.Contains(said, want.says) {
			t.Errorf("%s answered %d: %s", path, answer.Code, answer.Body)
		}
	}
}

func TestANoticeIsShownApartFromTheLogs(t *testing.T) {
	site := New(oneApplication{}, "", "").Handler()
	for path, want := range map[string]string{
		"/applications/a/logs":                 `<p class="note">Note: node-3 is lost.</p>`,
		apiPrefix + "/applications/a/logs":     `["node-3 is lost"]`,
		apiPrefix + "/applications/a/logs.txt": "==> bobbin: node-3 is lost <==",
	} {
		if answer := get(site, path); !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%s answered %d: %s", path, answer.Code, answer.Body)
		}
	}
}
