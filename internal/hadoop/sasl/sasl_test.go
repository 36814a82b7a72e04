package sasl

import (
	"bytes"
	"errors"
	"testing"
)

// The values are those of the example in RFC 2831, section 4.
func TestTheRFCsExample(t *testing.T) {
	response := []byte(`charset=utf-8,username="chris",realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",nc=00000001,` +
		`cnonce="OA6MHXh6VqTrRk",digest-uri="imap/elwood.innosoft.com",response=d388dad90d4bbd760a152321f2143af7,qop=auth`)
	verify := func(protection Protection, password string) (string, error) {
		last, _, err := Challenge{"OA6MG9tEQGm2hh", protection}.Verify(response, func(string) (string, error) { return password, nil })
		return string(last), err
	}
	if last, err := verify(Plain, "secret"); last != "rspauth=ea40f60335c427b5527b84dbabcdfffd" {
		t.Errorf("got %q, %v", last, err)
	}
	if _, err := verify(Plain, "other"); !errors.Is(err, ErrWrongPassword) {
		t.Errorf("a wrong password got %v", err)
	}
	if _, err := verify(Encrypted, "secret"); err == nil {
		t.Error("a client talked the server out of encryption")
	}
}

func FuzzUnwrap(f *testing.F) {
	genuine := newLayer("key", toServer, toClient).Wrap([]byte("hello"))
	f.Add(genuine)
	f.Add(append([]byte{genuine[0] ^ 1}, genuine[1:]...))
	f.Fuzz(func(t *testing.T, wrapped []byte) {
		_, err := newLayer("key", toClient, toServer).Unwrap(bytes.Clone(wrapped))
		if (err == nil) != bytes.Equal(wrapped, genuine) {
			t.Fatalf("got %v", err)
		}
	})
}
