package sparkapi

import (
	"bufio"
	"bytes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/test/must"
)

// These share the ciphers' code with the server. test/bench/shuffle has Spark's own client speak each of them.

// exchangeKeys is the client's side of the exchange.
func (c client) exchangeKeys(app string, secret []byte) (*exchange, error) {
	own := must.Get(ecdh.X25519().GenerateKey(rand.Reader))
	challenge := sealKey(app, own.PublicKey(), secret, nil).bytes()
	answer, err := c.call(callKeyExchange, app, challenge[1+4+len(app):])
	if err != nil {
		return nil, err
	}
	r := &reader{rest: answer[1:]}
	shared, err := keyMessage{r.string(), r.bytes(), r.bytes()}.agree(own, secret, challenge)
	return &exchange{shared, slices.Concat(challenge, answer)}, err
}

type encryptedConn struct {
	net.Conn
	decrypted io.Reader
	encrypt   encrypter
}

func (c encryptedConn) Read(p []byte) (int, error) { return c.decrypted.Read(p) }
func (c encryptedConn) Write(p []byte) (int, error) {
	return c.Conn.Write(c.encrypt(nil, bytes.Clone(p)))
}

func TestBlocksAreEncryptedInEachCipherAndKeyVersion(t *testing.T) {
	disk := newDisk(t)
	for version := range 2 {
		for _, name := range []string{"GCM", "CTR"} {
			t.Run(fmt.Sprint(name, version+1), func(t *testing.T) {
				c, wire := dial(t, disk), new(bytes.Buffer)
				e := must.Get(c.exchangeKeys(mine, secretOf(mine)))
				key, in := e.sessionKeys()[version], io.TeeReader(c.Conn, wire)
				if name == "GCM" {
					c.Conn = encryptedConn{c.Conn, &gcmReader{in: in, key: key}, gcmEncrypter(key)}
				} else {
					c.Conn = encryptedConn{c.Conn, cipher.StreamReader{S: e.ctr(key, toClient), R: in}, ctrEncrypter(e.ctr(key, toServer))}
				}
				must.Get(c.call(callRegister, mine, registerFields(filepath.Join(disk, "apps", mine, "blocks"))))
				// The request and its answer each take several segments.
				names := slices.Repeat([]string{"1"}, 20_000)
				if dirs := must.Get(c.call(callLocalDirs, mine, appendStrings(nil, names))); bytes.Count(dirs, []byte(disk)) != len(names) {
					t.Error("a long answer is wrong")
				}
				handle := must.Get(c.call(callFetch, mine, fetchFields(0, 0, 1, 2)))
				if c.chunk(handle, 1) != "cde" || c.chunk(handle, 2) != large || c.chunk(handle, 0) != "ab" {
					t.Error("the blocks are wrong")
				}
				if wire.Len() < len(large) || strings.Contains(wire.String(), large[:16]) {
					t.Error("a block crossed in plain text")
				}
				_, err := c.call(callFetch, theirs, fetchFields(0, 0))
				wantError(t, err, "can't reach")
			})
		}
	}
}

func TestAFailedKeyExchangeIsNotFollowedByPlainText(t *testing.T) {
	c := dial(t, newDisk(t))
	_, err := c.exchangeKeys(mine, secretOf(theirs))
	wantError(t, err, "secret is not the one")
	wantError(t, c.signIn(mine, secretOf(mine)), "secret is not the one")
}

func TestAMessageOfAnySizeIsReadWholeOrNotAtAll(t *testing.T) {
	key := make([]byte, keySize)
	for _, size := range []int{1, plainSegment - 1, plainSegment, plainSegment + 1, writeBuffer, writeBuffer + 1} {
		plain := bytes.Repeat([]byte{byte(size)}, size)
		sealed := gcmEncrypter(key)(nil, plain)
		if got, err := io.ReadAll(&gcmReader{in: iotest.HalfReader(bytes.NewReader(slices.Repeat(sealed, 2))), key: key}); err != nil || !bytes.Equal(got, slices.Repeat(plain, 2)) {
			t.Errorf("two messages of %d bytes came to %d: %v", size, len(got), err)
		}
		for _, at := range []int{lengthSize - 1, lengthSize, lengthSize + 1, lengthSize + gcmHeaderSize(key) - 1, len(sealed) - 1} {
			damaged := bytes.Clone(sealed)
			damaged[at] ^= 1
			if got, err := io.ReadAll(&gcmReader{in: bytes.NewReader(damaged), key: key}); err == nil || len(got) >= size {
				t.Errorf("damage at %d of %d gave %d bytes: %v", at, len(sealed), len(got), err)
			}
		}
	}
}

func TestTheNewestSecretCounts(t *testing.T) {
	disks, secret := []string{newDisk(t), newDisk(t), t.TempDir()}, []byte("a later attempt's")
	path := filepath.Join(disks[1], "apps", mine, "shuffle", spark.ShuffleSecretFile)
	must.Do(os.WriteFile(path, secret, 0o600))
	must.Do(os.Chtimes(path, time.Time{}, time.Now().Add(time.Minute)))
	must.Do(dial(t, disks...).signIn(mine, secret))
	wantError(t, dial(t, disks...).signIn(mine, secretOf(mine)), "not valid")
}

func FuzzSession(f *testing.F) {
	e, known := &exchange{make([]byte, 32), []byte("transcript")}, appendFrame(nil, frameCall, []byte("fields"))
	for _, key := range e.sessionKeys() {
		f.Add(gcmEncrypter(key)(nil, known))
		f.Add(ctrEncrypter(e.ctr(key, toServer))(nil, bytes.Clone(known)))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		decrypted, _, err := e.openSession(bufio.NewReader(bytes.NewReader(sent)))
		if err != nil {
			return
		}
		got, _ := io.ReadAll(decrypted)
		if _, proved := decrypted.(*gcmReader); proved && len(bytes.ReplaceAll(got, known, nil)) > 0 {
			t.Fatalf("%q was never sealed", got)
		}
	})
}
