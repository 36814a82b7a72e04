package auth

import (
	"crypto/x509"
	"encoding/pem"
)

// Pins reports whether the invitation is to the cluster with this CA, in PEM.
func (i Invitation) Pins(ca string) bool {
	block, _ := pem.Decode([]byte(ca))
	return block != nil && fingerprint(&x509.Certificate{Raw: block.Bytes}) == i.caHash
}
