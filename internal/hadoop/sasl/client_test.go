package sasl

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/bobbin/bobbin/internal/kerberos"
	"github.com/bobbin/bobbin/test/must"
)

func TestADigestClientTakesNoLessThanItAsksForAndNoImpostor(t *testing.T) {
	client := &Digest{User: "ada", Password: "secret", Least: must.Get(Weakest("Privacy, integrity"))}
	if _, err := client.Respond(NewChallenge(Plain).Bytes()); err == nil {
		t.Error("a server talked the client out of protection")
	}
	server := NewChallenge(Encrypted)
	last, layer, err := server.Verify(must.Get(client.Respond(server.Bytes())), func(string) (string, error) { return "secret", nil })
	must.Succeed(t, err)
	if _, err := client.Finish(nil); !errors.Is(err, errImpostor) {
		t.Errorf("a server with no proof got %v", err)
	}
	if got, err := layer.Unwrap(must.Get(client.Finish(last)).Wrap([]byte("hello"))); string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzGSSAPI(f *testing.F) {
	key := types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: make([]byte, 16)}
	start := func(protection Protection) *gssapi {
		g := must.Get(GSSAPI(kerberos.Session{Key: key}, Plain)).(*gssapi)
		g.protection = protection
		return g
	}
	signing, sealing := start(Signed), start(Encrypted)
	signed, sealed := signing.wrapHeader(fromAcceptor, 0), sealing.wrapHeader(fromAcceptor, 0)
	checksum := must.Get(signing.cipher.GetChecksumHash(key.KeyValue, append([]byte("hello"), signed...), keyusage.GSSAPI_ACCEPTOR_SEAL))
	_, body, _ := sealing.cipher.EncryptMessage(key.KeyValue, append([]byte("hello"), sealed...), keyusage.GSSAPI_ACCEPTOR_SEAL)
	f.Add(append(append(signed, "hello"...), checksum...))
	f.Add(append(sealed, body...))
	f.Add(signing.Wrap([]byte("reflected")))
	f.Fuzz(func(t *testing.T, wrapped []byte) {
		for _, protection := range []Protection{Signed, Encrypted} {
			g := start(protection)
			got, err := g.Unwrap(bytes.Clone(wrapped))
			if _, again := g.Unwrap(wrapped); err == nil && (string(got) != "hello" || again == nil) {
				t.Fatalf("%s was taken as %q, and a second time got %v", hex.EncodeToString(wrapped), got, again)
			}
		}
	})
}
