package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

func TestProfileFormats(t *testing.T) {
	const saved = "format: 1\nmanagers: [a:7440]\nuser: ana\ntoken: secret\ntimeout: 2s\nca: |\n  PEM\n"
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv(ProfileVariable, "")
	if _, err := ReadProfile(""); !errors.Is(err, ErrNoProfile) {
		t.Errorf("with no file: %v", err)
	}
	for text, want := range map[string]string{
		saved: "",
		"\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"): "",
		"format: 2\nfuture: true\n":                        "format 2",
		saved + "timeuot: 1s\n":                            "did you mean timeout?",
		"":                                                 "not a whole profile",
	} {
		path := ProfileIn(home)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		got, err := ReadProfile("")
		if want == "" && (err != nil || got.Token != "secret" || got.CA != "PEM\n" || got.Timeout.Std() != 2*time.Second) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLogsReadAgainGiveEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "log")
		read, got := newLogReading(&pb.LogRequest{}), ""
		for at := 0; at < len(log); {
			end := rapid.IntRange(at+1, len(log)).Draw(t, "end")
			chunk := &pb.LogChunk{Offset: int64(at), Data: log[at:end]}
			read.advance(chunk)
			if got, at = got+string(chunk.Data), end; rapid.IntRange(0, 4).Draw(t, "failover") == 4 {
				at = 0
			}
		}
		after := &pb.LogChunk{Offset: int64(len(log)) + 2048, Data: []byte("x")}
		if lost := read.advance(after); got != string(log) || lost != 2048 || string(after.Data) != "x" {
			t.Fatalf("got %q, and then %q after a gap of %d", got, after.Data, lost)
		}
	})
}

func TestMasterHidesRepeatsAndAsksAgain(t *testing.T) {
	m := &Master{
		leader: leader{managers: new(rpc.Managers)}, register: &pb.Register{}, events: mailbox.New[pb.MasterEvents](),
		updates: mailbox.New[pb.MasterUpdate](), asks: map[int64]*ask{}, held: map[string]*container{},
	}
	lease := func(id string, earlier bool) *pb.Lease {
		return &pb.Lease{Grant: &pb.Grant{Container: id, Ask: 1}, Endpoint: &pb.Endpoint{Node: "n"}, Earlier: earlier}
	}
	m.Ask(&pb.Ask{Id: 1, Change: 3})
	m.receive(&pb.MasterEvents{Leases: []*pb.Lease{lease("a", false), lease("b", false)}, Exits: []*pb.Exit{{Container: "a"}}})
	m.Ask(&pb.Ask{Id: 1, Change: 3, Absolute: true}) // The two that Next has yet to return count.
	m.Release("b")

	updates := m.startOver()
	m.receive(&pb.MasterEvents{Leases: []*pb.Lease{lease("b", true), lease("missed", true)}, Exits: []*pb.Exit{{Container: "a"}}})
	sent, _ := updates.Take(t.Context())
	if got := fmt.Sprint(sent.Register.Held, sent.Asks[0].Change, sent.Release, sent.Acknowledge); got != "map[b:n] 1 [b missed] [a]" {
		t.Errorf("the new stream was told %s", got)
	}
	if events, err := m.Next(t.Context()); err != nil || len(events.Leases) != 2 || len(events.Exits) != 1 {
		t.Errorf("got %v, %v; want two leases and one exit", events, err)
	}
}
