package ipc

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

type scripted struct {
	io.Reader
	io.Writer
}

var keys = auth.NewKeyring(&pb.Key{Id: 1, Secret: []byte("for tests")})

func passwords(identifier []byte, _ string) (*pb.Identity, []byte, error) {
	return keys.Password(identifier)
}

func FuzzOpening(f *testing.F) {
	// A whole good handshake, which must be worth nothing when it is replayed.
	var recorded bytes.Buffer
	near, far := net.Pipe()
	go NewServer(passwords).ServeConn(f.Context(), far)
	if _, err := NewClient(scripted{near, io.MultiWriter(near, &recorded)}, keys.Sign(&pb.Identity{User: "ada"})); err != nil {
		f.Fatal(err)
	}
	_ = near.Close()
	f.Add(recorded.Bytes())
	f.Fuzz(func(t *testing.T, opening []byte) {
		if _, _, err := NewServer(passwords).authenticate(scripted{bytes.NewReader(opening), io.Discard}, "", new(yarn.RequestHeader)); err == nil {
			t.Fatal("a caller got in without a token")
		}
	})
}

func FuzzLogIn(f *testing.F) {
	// A server's side of a good handshake, which must prove nothing when it is replayed.
	var recorded bytes.Buffer
	near, far := net.Pipe()
	go NewServer(passwords).ServeConn(f.Context(), far)
	token := keys.Sign(&pb.Identity{User: "ada"})
	if _, err := NewClient(scripted{io.TeeReader(near, &recorded), near}, token); err != nil {
		f.Fatal(err)
	}
	_ = near.Close()
	f.Add(recorded.Bytes())
	f.Fuzz(func(t *testing.T, answers []byte) {
		if _, err := NewClient(scripted{bytes.NewReader(answers), io.Discard}, token); err == nil {
			t.Fatal("a server that doesn't know the token was believed")
		}
	})
}

func FuzzCalls(f *testing.F) {
	s := NewServer(passwords)
	Handle(s, "p", "echo", func(_ context.Context, request *yarn.Submit) (*yarn.Submit, error) { return request, nil })
	seed, _ := encodePacket(&yarn.RequestHeader{Call: 1}, &yarn.Method{Protocol: "p", Name: "echo"}, &yarn.Submit{Submission: &yarn.Submission{Name: "n"}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, calls []byte) {
		var answers bytes.Buffer
		conn, _ := net.Pipe()
		s.serveCalls(t.Context(), conn, scripted{bytes.NewReader(calls), &answers}, new(meteredReader))
		_ = conn.Close()
		for answers.Len() > 0 {
			if p, err := readPacket(&answers, MaxPacket); err != nil || p.next(new(yarn.ResponseHeader)) != nil {
				t.Fatal("an answer is malformed")
			}
		}
	})
}
