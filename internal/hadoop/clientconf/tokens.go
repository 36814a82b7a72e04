package clientconf

import (
	"crypto/sha1" //nolint:gosec // Java's key store format is fixed.
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
)

// tokens keeps those that the user had, for HDFS and the like.
func (t Target) tokens(kerberos bool) ([]byte, error) {
	theirs, _ := os.ReadFile(os.Getenv(tokensVariable)) // Hadoop passes over a missing file too.
	credentials, err := yarnwire.ParseCredentials(theirs)
	if err != nil {
		return nil, fmt.Errorf("$%s: %w", tokensVariable, err)
	}
	var managers []string
	for _, manager := range t.Managers {
		managers = append(managers, manager.Address)
	}
	credentials.DropClusterTokens()
	credentials.Add(yarnwire.ClientToken(t.Token, managers))
	staging := yarnwire.StagingToken(t.Token)
	if kerberos {
		staging = staging.AsDelegation(time.Now())
	}
	credentials.Add(staging)
	return credentials.Bytes(), nil
}

// trustStore returns a Java key store, with an empty password, that trusts one certificate.
func trustStore(ca string) []byte {
	const magic, version, entries, trusted = 0xfeedfeed, 2, 1, 2
	block, _ := pem.Decode([]byte(ca)) // The client has connected with it.
	var store []byte
	for _, word := range []uint32{magic, version, entries, trusted} {
		store = binary.BigEndian.AppendUint32(store, word)
	}
	// Its alias, a date of zero, and its type.
	store = append(store, "\x00\x06bobbin"+"\x00\x00\x00\x00\x00\x00\x00\x00"+"\x00\x05X.509"...)
	store = append(binary.BigEndian.AppendUint32(store, uint32(len(block.Bytes))), block.Bytes...)
	digest := sha1.Sum(append([]byte("Mighty Aphrodite"), store...)) //nolint:gosec // The format is fixed, salt and all.
	return append(store, digest[:]...)
}
