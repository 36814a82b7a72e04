package logs

import (
	"io"
	"strings"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
)

func TestLogNoticesKeepToWhatWasAskedFor(t *testing.T) {
	for _, c := range []struct {
		request     *pb.LogRequest
		heard, want string
	}{
		{&pb.LogRequest{}, "well", "copied gone"},
		{&pb.LogRequest{Label: "task 1"}, "well", "gone"},
		{&pb.LogRequest{Label: "task 1"}, "copied", "copied gone"},
		{&pb.LogRequest{Container: "c"}, "well", ""},
		{&pb.LogRequest{Container: "c"}, "copied", "copied"},
		{&pb.LogRequest{Container: "c"}, "", "copied gone"},
	} {
		tally := newLogTally()
		tally.unreadable("copied", true, io.EOF)
		tally.unreadable("gone", false, io.EOF)
		if c.heard != "" {
			tally.heard[c.heard] = true
		}
		var named []string
		for _, notice := range tally.notices(c.request, nil) {
			named = append(named, strings.Fields(notice)[3])
		}
		if got := strings.Join(named, " "); got != c.want {
			t.Errorf("%v with output from %q: notices name %q, want %q", c.request, c.heard, got, c.want)
		}
	}
}
