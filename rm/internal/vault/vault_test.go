package vault

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/test/must"
)

func TestASubmissionOpensAfterARotationAndNotByWhatEtcdHas(t *testing.T) {
	authority := must.Get(auth.NewAuthority("ada"))
	keys := authority.FirstKeys()
	current := func() *auth.Keyring { return keys }
	ours, withAnotherCA := New(authority, current), New(must.Get(auth.NewAuthority("eve")), current)
	submission := &pb.Submission{
		Name:    "job",
		Master:  &pb.LaunchSpec{Label: "driver", Yarn: &pb.YarnLaunch{Tokens: []byte("hush")}, Storage: map[string]string{"key": "hush"}},
		Secrets: &pb.LaunchSecrets{HadoopCredentials: []byte("hush")},
	}
	ours.SealSubmission(submission)
	change := records.PutSubmission("id", submission)
	if bytes.Contains(change.Value, []byte("hush")) {
		t.Errorf("stored %q", change.Value)
	}
	load := func() map[string]*pb.Submission {
		return must.Get(records.DecodeState([]records.Entry{{Key: change.Key, Value: change.Value}})).Submissions
	}
	keys = auth.NewKeyring(keys.Keys()[0], auth.NewKey(2))
	if loaded := load(); ours.UnsealSubmissions(loaded) != nil || !proto.Equal(loaded["id"], submission) {
		t.Errorf("got %v", loaded)
	}
	if withAnotherCA.UnsealSubmissions(load()) == nil {
		t.Error("the root keys alone opened it")
	}
}
