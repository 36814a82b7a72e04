package yarnwire

import (
	"errors"
	"fmt"
	"time"
)

// HDFSTokenKind is that of a name node's delegation tokens.
const HDFSTokenKind = "HDFS_DELEGATION_TOKEN"

// MaxDelegation bounds a delegation token's identifier, which is three names and four numbers.
const MaxDelegation = 1024

// Delegation is what a delegation token says of itself. Only the service that issued it can tell whether that is true.
type Delegation struct {
	// Renewer is a short name, or empty for a token that nobody may renew.
	Owner, Renewer string
	// MaxLife is when it ends, however often it is renewed.
	Issued, MaxLife time.Time
	Sequence        int
}

// ParseDelegation reads a delegation token's identifier.
func ParseDelegation(identifier []byte) (Delegation, error) {
	if len(identifier) > MaxDelegation {
		return Delegation{}, fmt.Errorf("a delegation token's identifier is %d bytes; the limit is %d", len(identifier), MaxDelegation)
	}
	r := &writableReader{rest: identifier}
	d := r.delegation()
	if r.failed {
		return Delegation{}, errors.New("a delegation token's identifier is cut short, or not of version 0")
	}
	return d, nil
}

func (r *writableReader) delegation() (d Delegation) {
	version := r.take(1)[0]
	d.Owner, d.Renewer = string(r.bytes()), string(r.bytes())
	r.bytes() // Who acted for the owner.
	d.Issued, d.MaxLife, d.Sequence = time.UnixMilli(int64(r.number(7))), time.UnixMilli(int64(r.number(7))), r.size()
	r.size() // The key that signed it.
	r.failed = r.failed || version != 0
	return d
}

// Bytes returns an identifier.
func (d Delegation) Bytes() []byte {
	identifier := appendFields([]byte{0}, []byte(d.Owner), []byte(d.Renewer), nil)
	for _, number := range []int{int(d.Issued.UnixMilli()), int(d.MaxLife.UnixMilli()), d.Sequence, 0} {
		identifier = AppendVInt(identifier, number)
	}
	return identifier
}

// AsDelegation puts a delegation token's identifier before a staging token's own, where ParseURLToken passes over it.
// With Kerberos on, Spark decodes each token of a kind that it knows, and logs an exception for one that it can't.
// Flink prints them, and fails on one with no owner.
func (t Token) AsDelegation(issued time.Time) Token {
	t.Identifier = append(Delegation{Owner: "bobbin", Issued: issued, MaxLife: issued}.Bytes(), t.Identifier...)
	return t
}

// withoutDelegation undoes AsDelegation. No identifier of bobbin's starts with a zero.
func withoutDelegation(identifier []byte) []byte {
	r := &writableReader{rest: identifier}
	if r.delegation(); r.failed {
		return identifier
	}
	return r.rest
}
