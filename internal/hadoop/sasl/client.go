package sasl

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Mechanism is a client's side of one handshake.
type Mechanism interface {
	// Respond answers the server's next challenge.
	Respond(challenge []byte) ([]byte, error)
	// Finish takes the server's last message, and fails unless the server has proved who it is.
	// It returns nil for a Plain connection.
	Finish(last []byte) (Wrapper, error)
}

// A Wrapper protects the messages that follow a handshake.
type Wrapper interface {
	Wrap(message []byte) []byte
	Unwrap(wrapped []byte) ([]byte, error)
}

// protections go from weakest to strongest, and hadoopNames has what Hadoop's settings call them.
var (
	protections = []Protection{Plain, Signed, Encrypted}
	hadoopNames = []string{"authentication", "integrity", "privacy"}
)

// HadoopName is what Hadoop's settings call p.
func (p Protection) HadoopName() string { return hadoopNames[slices.Index(protections, p)] }

// Weakest returns the least that a setting such as hadoop.rpc.protection allows.
func Weakest(setting string) (Protection, error) {
	weakest := len(protections) - 1
	for name := range strings.SplitSeq(setting, ",") {
		if weakest = min(weakest, slices.Index(hadoopNames, strings.ToLower(strings.TrimSpace(name)))); weakest < 0 {
			return "", fmt.Errorf("%q is not authentication, integrity or privacy", name)
		}
	}
	return protections[weakest], nil
}

// strongest returns the index in protections of the best that a server offers.
func strongest(least Protection, offered func(i int) bool) (int, error) {
	for i := len(protections) - 1; i >= slices.Index(protections, least); i-- {
		if offered(i) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("the server offers less protection than %s, which hadoop.rpc.protection asks for", least.HadoopName())
}

var errImpostor = errors.New("the server did not prove who it is")

// Digest is the Mechanism DIGEST-MD5.
type Digest struct {
	User, Password string
	// Least is the weakest protection that will do.
	Least Protection

	fields map[string]string // of the response
}

// Respond implements Mechanism.
func (d *Digest) Respond(challenge []byte) ([]byte, error) {
	offer := parse(challenge[:min(len(challenge), MaxMessage)])
	best, err := strongest(d.Least, func(i int) bool { return slices.Contains(strings.Split(offer["qop"], ","), string(protections[i])) })
	if err != nil {
		return nil, err
	}
	d.fields = map[string]string{
		"username": d.User, "realm": offer["realm"], "nonce": offer["nonce"], "cnonce": rand.Text(), "nc": "00000001",
		"digest-uri": "/default", "charset": "utf-8", "qop": string(protections[best]),
	}
	if protections[best] == Encrypted {
		d.fields["cipher"] = "rc4"
	}
	d.fields["response"] = proof(d.fields, sessionKey(d.fields, d.Password), "AUTHENTICATE")
	var response []string
	for name, value := range d.fields {
		response = append(response, name+`="`+value+`"`)
	}
	return []byte(strings.Join(response, ",")), nil
}

// Finish implements Mechanism.
func (d *Digest) Finish(last []byte) (Wrapper, error) {
	key := sessionKey(d.fields, d.Password)
	if d.fields == nil || subtle.ConstantTimeCompare(last, []byte("rspauth="+proof(d.fields, key, ""))) != 1 {
		return nil, errImpostor
	}
	layer := newLayer(key, toServer, toClient)
	switch Protection(d.fields["qop"]) {
	case Plain:
		return nil, nil
	case Signed:
		layer.in.cipher, layer.out.cipher = nil, nil
	case Encrypted:
	}
	return layer, nil
}
