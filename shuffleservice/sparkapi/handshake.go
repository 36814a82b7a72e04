package sparkapi

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
)

// Spark's network encryption (spark.network.crypto) opens with an X25519 exchange. Each side's public key travels
// sealed under the application's secret, which is how each proves that it knows that secret.

// keySize is that of every salt, IV and key, but for the session key of authEngineVersion 1.
const keySize = 16

var errWrongSecret = errors.New("the application's secret is not the one that its latest executor brought to this node")

// keyMessage is one side's part of the exchange.
type keyMessage struct {
	application     string
	salt, sealedKey []byte
}

func (m keyMessage) bytes() []byte {
	return appendString(appendString(appendString([]byte{callKeyExchange}, m.application), string(m.salt)), string(m.sealedKey))
}

// cipher returns what seals m's key, and the data that it is bound to. earlier is the message before m, if any.
func (m keyMessage) cipher(secret, earlier []byte) (cipher.AEAD, []byte) {
	bound := slices.Concat([]byte(m.application), m.salt, earlier)
	return always(cipher.NewGCMWithRandomNonce(newAES(derive(secret, m.salt, string(bound), keySize)))), bound
}

func sealKey(application string, key *ecdh.PublicKey, secret, earlier []byte) keyMessage {
	m := keyMessage{application: application, salt: make([]byte, keySize)}
	_, _ = rand.Read(m.salt) // It never fails.
	aead, bound := m.cipher(secret, earlier)
	m.sealedKey = aead.Seal(nil, nil, key.Bytes(), bound)
	return m
}

// agree opens m's key, and returns the secret that it shares with own.
func (m keyMessage) agree(own *ecdh.PrivateKey, secret, earlier []byte) ([]byte, error) {
	aead, bound := m.cipher(secret, earlier)
	opened, err := aead.Open(nil, nil, m.sealedKey, bound)
	if err != nil {
		return nil, errWrongSecret
	}
	theirs, err := ecdh.X25519().NewPublicKey(opened)
	if err != nil {
		return nil, err
	}
	return own.ECDH(theirs)
}

// exchange is the outcome of a key exchange.
type exchange struct{ shared, transcript []byte }

// answerKey is the server's side of the exchange.
func answerKey(challenge keyMessage, secret []byte) (answer []byte, e *exchange, err error) {
	own := always(ecdh.X25519().GenerateKey(rand.Reader))
	shared, err := challenge.agree(own, secret, nil)
	if err != nil {
		return nil, nil, err
	}
	answer = sealKey(challenge.application, own.PublicKey(), secret, challenge.bytes()).bytes()
	return answer, &exchange{shared, append(challenge.bytes(), answer...)}, nil
}

// sessionKeys returns the key under spark.network.crypto.authEngineVersion 1, and under 2.
func (e *exchange) sessionKeys() [][]byte {
	return [][]byte{e.shared, derive(e.shared, e.transcript, "derivedKey", keySize)}
}

// The two directions of a connection in AES-CTR, which Spark names as its client sees them.
const toServer, toClient = "outputIv", "inputIv"

func (e *exchange) ctr(key []byte, direction string) cipher.Stream {
	return cipher.NewCTR(newAES(key), derive(e.shared, e.transcript, direction, keySize))
}

// encrypter returns what is to be sent for plain. It may write over both plain and spare.
type encrypter func(spare, plain []byte) []byte

func ctrEncrypter(stream cipher.Stream) encrypter {
	return func(_, plain []byte) []byte { stream.XORKeyStream(plain, plain); return plain }
}

// openSession waits for the client's first message. The exchange names neither the cipher nor the key's version, which
// Spark's own service must be configured with. Here each job chooses, and its first bytes tell: they are a small length,
// which AES-GCM leaves in the clear and AES-CTR doesn't. A wrong guess reads as one once in 2^40 times.
func (e *exchange) openSession(in *bufio.Reader) (io.Reader, encrypter, error) {
	first, err := in.Peek(lengthSize + 1)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range e.sessionKeys() {
		if be.Uint64(first) <= 2*maxFrame && int(first[lengthSize]) == gcmHeaderSize(key) {
			return &gcmReader{in: in, key: key}, gcmEncrypter(key), nil
		}
		var length [lengthSize]byte
		if e.ctr(key, toServer).XORKeyStream(length[:], first[:lengthSize]); be.Uint64(length[:]) <= maxFrame {
			return cipher.StreamReader{S: e.ctr(key, toServer), R: in}, ctrEncrypter(e.ctr(key, toClient)), nil
		}
	}
	return nil, nil, errMalformed
}

func derive(secret, salt []byte, purpose string, size int) []byte {
	return always(hkdf.Key(sha256.New, secret, salt, purpose, size))
}

func newAES(key []byte) cipher.Block { return always(aes.NewCipher(key)) }

// always is for calls that fail only on a size, which is fixed here.
func always[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
