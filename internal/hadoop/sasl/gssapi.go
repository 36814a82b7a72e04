package sasl

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"

	"github.com/bobbin/bobbin/internal/kerberos"
)

// The parts of a wrap token (RFC 4121, section 4.2.6.2). gokrb5 can't encrypt one.
const (
	wrapHeaderSize = 16
	fromAcceptor   = 1
	isSealed       = 2
)

// gssapi needs no answer to its ticket: only the ticket's server can know the session's key, with which it signs its offer.
type gssapi struct {
	session kerberos.Session
	cipher  etype.EType
	least   Protection

	introduced     bool
	protection     Protection // empty until it is agreed
	sent, received uint64
}

// GSSAPI returns the Mechanism that proves a Kerberos ticket. It takes no protection weaker than least.
func GSSAPI(session kerberos.Session, least Protection) (Mechanism, error) {
	cipher, err := crypto.GetEtype(session.Key.KeyType)
	return &gssapi{session: session, cipher: cipher, least: least, sent: session.Sequence}, err
}

func (g *gssapi) Respond(challenge []byte) ([]byte, error) {
	if !g.introduced {
		g.introduced = true
		return g.session.Request, nil
	}
	if len(challenge) < wrapHeaderSize || g.protection != "" {
		return nil, errImpostor
	}
	g.received = binary.BigEndian.Uint64(challenge[8:]) // Servers differ in where they start.
	offer, err := g.Unwrap(challenge)
	if err != nil || len(offer) != 4 {
		return nil, errImpostor
	}
	best, err := strongest(g.least, func(i int) bool { return offer[0]&(1<<i) != 0 })
	if err != nil {
		return nil, err
	}
	choice := g.Wrap(append([]byte{1 << best}, offer[1:]...))
	g.protection = protections[best]
	return choice, nil
}

func (g *gssapi) Finish([]byte) (Wrapper, error) {
	switch g.protection { //nolint:exhaustive // The rest wrap.
	case "":
		return nil, errImpostor
	case Plain:
		return nil, nil
	}
	return g, nil
}

// wrapHeader has no counts of extra or rotated bytes, as when it is signed.
func (g *gssapi) wrapHeader(flags byte, sequence uint64) []byte {
	if g.protection == Encrypted {
		flags |= isSealed
	}
	return binary.BigEndian.AppendUint64([]byte{5, 4, flags, 0xff, 0, 0, 0, 0}, sequence)
}

// Wrap ignores errors, which come only of a key of the wrong size.
func (g *gssapi) Wrap(message []byte) []byte {
	header := g.wrapHeader(0, g.sent)
	g.sent++
	if g.protection == Encrypted {
		_, sealed, _ := g.cipher.EncryptMessage(g.session.Key.KeyValue, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
		return append(header, sealed...)
	}
	checksum, _ := g.cipher.GetChecksumHash(g.session.Key.KeyValue, slices.Concat(message, header), keyusage.GSSAPI_INITIATOR_SEAL)
	header[5] = byte(len(checksum))
	return slices.Concat(header, message, checksum)
}

// Unwrap takes only what Java sends: nothing is rotated, and an encrypted message has no filler.
func (g *gssapi) Unwrap(wrapped []byte) ([]byte, error) {
	header, checksumSize := g.wrapHeader(fromAcceptor, g.received), g.cipher.GetHMACBitLength()/8
	g.received++
	if len(wrapped) < wrapHeaderSize+checksumSize {
		return nil, errTampered
	}
	body := wrapped[wrapHeaderSize:]
	if g.protection != Encrypted {
		message, checksum := body[:len(body)-checksumSize], body[len(body)-checksumSize:]
		if !g.cipher.VerifyChecksum(g.session.Key.KeyValue, slices.Concat(message, header), checksum, keyusage.GSSAPI_ACCEPTOR_SEAL) {
			return nil, errTampered
		}
		return message, nil
	}
	if len(body) < g.cipher.GetConfounderByteSize()+wrapHeaderSize+checksumSize {
		return nil, errTampered
	}
	plain, err := g.cipher.DecryptMessage(g.session.Key.KeyValue, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
	message, ok := bytes.CutSuffix(plain, header)
	if err != nil || !ok {
		return nil, errTampered
	}
	return message, nil
}
