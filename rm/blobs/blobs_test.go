package blobs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

func alone(t *testing.T) *Store {
	return must.Get(Open(t.TempDir(), func() []pb.PeersClient { return nil }))
}

func write(s *Store, name Name, content string) error {
	return s.Write(name, func(file io.Writer) error {
		_, err := io.WriteString(file, content)
		return err
	})
}

func hashed(content string) Name {
	return must.Get(ByHash("ada", fmt.Sprintf("%x", sha256.Sum256([]byte(content)))))
}

func TestContentMustHaveItsHash(t *testing.T) {
	s := alone(t)
	if err := write(s, hashed("one"), "two"); !errors.Is(err, ErrWrongHash) || s.Touch(hashed("one")) {
		t.Errorf("got %v", err)
	}
}

func TestSweepKeepsWhatIsNeededOrRecent(t *testing.T) {
	s := alone(t)
	add := func(name Name, content string, age time.Duration) Name {
		if err := errors.Join(write(s, name, content), os.Chtimes(s.path(name), time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
		return name
	}
	const month = 30 * 24 * time.Hour
	running, fresh := add(hashed("a"), "a", month), add(hashed("b"), "b", 30*time.Minute)
	remembered, yesterday := add(Logs("known", "n"), "c", month), add(hashed("d"), "d", 24*time.Hour)
	add(hashed("e"), "e", month)
	add(Logs("forgotten", "n"), "f", 2*time.Hour)
	for _, step := range []struct {
		limit int64
		kept  []Name
	}{{100, []Name{running, fresh, remembered, yesterday}}, {2, []Name{running, fresh, yesterday, remembered.marker(dropped)}}, {0, []Name{running, fresh, remembered.marker(dropped)}}} {
		s.Limits = Limits{Spare: step.limit, Grace: time.Hour}
		if err := s.Sweep(t.Context(), Wanted{At: time.Now(), Applications: map[string]bool{"known": true}, InUse: map[Name]bool{running: true}}); err != nil {
			t.Fatal(err)
		}
		for _, name := range step.kept {
			if _, err := os.Stat(s.path(name)); err != nil || len(s.inventory()) != len(step.kept) {
				t.Fatalf("under %d bytes: %v, and %d files are left", step.limit, err, len(s.inventory()))
			}
		}
	}
}

func TestAnAppendLeavesNoGap(t *testing.T) {
	s, name := alone(t), History("a", 1)
	sizes := fmt.Sprint(must.Get(s.Append(name, 0, []byte("abc"))), must.Get(s.Append(name, 9, []byte("x"))), must.Get(s.Append(name, 2, []byte("cde"))))
	if err := s.Seal(t.Context(), name); err != nil {
		t.Fatal(err)
	}
	if got := string(must.Get(os.ReadFile(s.path(name)))); sizes != "3 3 5" || got != "abcde" {
		t.Errorf("got %s and %q", sizes, got)
	}
}

// directPeer calls another store with no network between.
type directPeer struct {
	pb.PeersClient
	store *Store
}

type inventoryStream struct {
	grpc.ServerStreamingClient[pb.PeerFile]
	files []entry
}

func (s *inventoryStream) Recv() (*pb.PeerFile, error) {
	if len(s.files) == 0 {
		return nil, io.EOF
	}
	file := &pb.PeerFile{Path: string(s.files[0].name)}
	s.files = s.files[1:]
	return file, nil
}

func (p directPeer) Inventory(context.Context, *pb.Empty, ...grpc.CallOption) (grpc.ServerStreamingClient[pb.PeerFile], error) {
	return &inventoryStream{files: p.store.inventory()}, nil
}

func (directPeer) Pull(context.Context, *pb.PeerFile, ...grpc.CallOption) (*pb.Empty, error) {
	return nil, errors.New("the disk is full")
}

func TestAFormerLeaderOffersAgainWhatNobodyTook(t *testing.T) {
	leader := directPeer{store: alone(t)}
	former := must.Get(Open(t.TempDir(), func() []pb.PeersClient { return []pb.PeersClient{leader} }))
	must.Get(former.Append(History("a", 1), 0, []byte("old")))
	for round := range 2 {
		if former.CatchUp(t.Context(), leader, Wanted{Applications: map[string]bool{"a": true}}) == nil {
			t.Fatalf("round %d offered nothing", round)
		}
	}
}

func TestAFormerLeaderSealsOnlyWhatTheNewOneLacks(t *testing.T) {
	former, leader := alone(t), alone(t)
	stranded, resent, copied := History("a", 1), History("a", 2), CopiedLogs("a", "n")
	for _, name := range []Name{stranded, resent, copied} {
		must.Get(former.Append(name, 0, []byte("old")))
	}
	must.Get(leader.Append(resent, 0, []byte("newer")))
	err := former.CatchUp(t.Context(), directPeer{store: leader}, Wanted{Applications: map[string]bool{"a": true}})
	if left := former.inventory(); err != nil || len(left) != 2 || !former.Touch(stranded) || !former.IsGrowing(copied) {
		t.Errorf("got %v, %v", left, err)
	}
}
