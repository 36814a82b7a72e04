package kerberos

import (
	"encoding/asn1"
	"encoding/binary"
	"slices"

	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Session is the start of one connection to a service, in GSS-API's form (RFC 4121).
type Session struct {
	// Request gives the service the ticket and Key.
	Request []byte
	// Key is for this connection alone, so nothing from another can be replayed in it. gokrb5's own requests have none.
	Key types.EncryptionKey
	// Sequence is the number of the first message to send.
	Sequence uint64
}

func newSession(caller *credentials.Credentials, ticket messages.Ticket, ticketKey types.EncryptionKey) (Session, error) {
	proof, err := types.NewAuthenticator(caller.Realm(), caller.CName())
	if err != nil {
		return Session{}, err
	}
	kind, size := ticketKey.KeyType, len(ticketKey.KeyValue)
	if kind == etypeID.RC4_HMAC || kind == etypeID.DES3_CBC_SHA1_KD { // With these, messages would have an older form.
		kind, size = etypeID.AES256_CTS_HMAC_SHA1_96, 32
	}
	if err := proof.GenerateSeqNumberAndSubKey(kind, size); err != nil {
		return Session{}, err
	}
	const flags = gssapi.ContextFlagReplay | gssapi.ContextFlagSequence | gssapi.ContextFlagConf | gssapi.ContextFlagInteg
	noBindings := append([]byte{16, 0, 0, 0}, make([]byte, 16)...)
	proof.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: binary.LittleEndian.AppendUint32(noBindings, flags)}
	request, err := messages.NewAPReq(ticket, ticketKey, proof)
	if err != nil {
		return Session{}, err
	}
	body, err := request.Marshal()
	mechanism, _ := asn1.Marshal(asn1.ObjectIdentifier(gssapi.OIDKRB5.OID())) // It is a constant.
	isRequest := []byte{1, 0}
	return Session{asn1tools.AddASNAppTag(slices.Concat(mechanism, isRequest, body), 0), proof.SubKey, uint64(proof.SeqNumber)}, err
}
