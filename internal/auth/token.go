// Package auth makes and checks bobbin's tokens and certificates, and keeps them in files.
//
// A token is an identity and its HMAC, which is also the shape of a Hadoop token. Managers hold the root keys.
// A node holds only keys derived for it, so it can check tokens that are meant for it and forge none for elsewhere.
// A certificate names a server's role rather than its host, so a node or a job can't pose as a manager or as another.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
)

const maxTokenBytes = 4096

var (
	errInvalid = errors.New("the token is not valid here")
	errExpired = errors.New("the token has expired")
	encoding   = base64.RawURLEncoding
)

// Token is a signed identity.
type Token struct {
	Identifier, Password []byte
}

// String is the form that calls and files carry.
func (t Token) String() string {
	text := append(encoding.AppendEncode(make([]byte, 0, 512), t.Identifier), '.') // That much is on the stack.
	return string(encoding.AppendEncode(text, t.Password))
}

// ParseToken undoes String. It checks no signature.
func ParseToken(text string) (Token, error) {
	first, second, ok := strings.Cut(text, ".")
	if !ok || len(text) > maxTokenBytes {
		return Token{}, errInvalid
	}
	identifier, err1 := encoding.DecodeString(first)
	password, err2 := encoding.DecodeString(second)
	if err1 != nil || err2 != nil {
		return Token{}, errInvalid
	}
	return Token{identifier, password}, nil
}

// Claims returns who the token says it is for, unchecked.
func (t Token) Claims() (*pb.Identity, error) {
	id := new(pb.Identity)
	if proto.Unmarshal(t.Identifier, id) != nil {
		return nil, errInvalid
	}
	return id, nil
}

// NewKey returns a random key.
func NewKey(id uint32) *pb.Key {
	secret := make([]byte, sha256.Size)
	_, _ = rand.Read(secret) // It never fails.
	return &pb.Key{Id: id, Secret: secret, CreatedMs: time.Now().UnixMilli()}
}

// Keyring signs with its last key and accepts any of its keys. It is safe for concurrent use.
type Keyring struct {
	keys []*pb.Key
	mu   sync.Mutex
	macs []hash.Hash // Kept because setting one up costs more than a signature.
}

// NewKeyring needs at least one key to sign with.
func NewKeyring(keys ...*pb.Key) *Keyring {
	return &Keyring{keys: keys, macs: make([]hash.Hash, len(keys))}
}

// Keys returns the keys, oldest first.
func (k *Keyring) Keys() []*pb.Key { return k.keys }

// ForNode derives the keys for tokens that are meant for one node.
func (k *Keyring) ForNode(node string) *Keyring {
	derived := make([]*pb.Key, len(k.keys))
	for i, key := range k.keys {
		// No identity starts with a zero byte, so no token's password is ever a node's key.
		derived[i] = &pb.Key{Id: key.Id, Secret: k.mac(i, []byte("\x00node "+node)), CreatedMs: key.CreatedMs}
	}
	return NewKeyring(derived...)
}

func (k *Keyring) mac(key int, data []byte) []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.macs[key] == nil {
		k.macs[key] = hmac.New(sha256.New, k.keys[key].Secret)
	}
	mac := k.macs[key]
	mac.Reset()
	mac.Write(data)
	return mac.Sum(nil)
}

// Sign sets id's key and returns its token.
func (k *Keyring) Sign(id *pb.Identity) Token {
	newest := len(k.keys) - 1
	id.Key = k.keys[newest].Id
	identifier, err := proto.Marshal(id)
	if err != nil {
		panic(err) // Only a name that isn't UTF-8 does this, and names are checked on entry.
	}
	return Token{identifier, k.mac(newest, identifier)}
}

// Password returns what a token with this identifier claims, and the password that would prove it.
// SASL needs that; everything else calls Verify.
func (k *Keyring) Password(identifier []byte) (*pb.Identity, []byte, error) {
	id, err := Token{Identifier: identifier}.Claims()
	if err != nil {
		return nil, nil, err
	}
	if id.ExpiresMs != 0 && time.Now().UnixMilli() > id.ExpiresMs {
		return nil, nil, errExpired
	}
	for i, key := range k.keys {
		if key.Id == id.Key {
			return id, k.mac(i, identifier), nil
		}
	}
	return nil, nil, errInvalid
}

// Verify returns the identity that text proves. The caller checks its kind.
func (k *Keyring) Verify(text string) (*pb.Identity, error) {
	token, err := ParseToken(text)
	if err != nil {
		return nil, err
	}
	id, password, err := k.Password(token.Identifier)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(password, token.Password) {
		return nil, errInvalid
	}
	return id, nil
}
