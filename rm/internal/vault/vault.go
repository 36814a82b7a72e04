// Package vault seals users' tokens for etcd.
//
// Its key comes of a root key, so that it is replaced along with that, and of the CA's private key, since the root keys
// are in etcd themselves. A root key is kept while an application from its time lives.
package vault

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// Vault is the same on every manager of a cluster. Any goroutine may use it.
type Vault struct {
	recipient string
	keys      func() *auth.Keyring
}

// New takes a function that returns the root keys as they are now.
func New(authority *auth.Authority, keys func() *auth.Keyring) Vault {
	return Vault{"the vault " + authority.Secrets.Ca.Key, keys}
}

// Seal encrypts.
func (v Vault) Seal(secrets proto.Message) []byte { return v.keys().Seal(v.recipient, secrets) }

// Unseal undoes Seal.
func (v Vault) Unseal(sealed []byte, secrets proto.Message) error {
	return v.keys().Unseal(v.recipient, sealed, secrets)
}

// SealSubmission sets SealedTokens, which records.PutSubmission then stores in place of the submission's secrets.
func (v Vault) SealSubmission(s *pb.Submission) {
	if _, secrets := records.SplitSecrets(s); proto.Size(secrets) > 0 {
		s.SealedTokens = v.Seal(secrets)
	}
}

// UnsealSubmissions gives stored submissions their secrets back. One that fails goes without.
func (v Vault) UnsealSubmissions(submissions map[string]*pb.Submission) error {
	var errs []error
	for id, s := range submissions {
		if len(s.SealedTokens) == 0 {
			continue
		}
		secrets := new(pb.Submission)
		if err := v.Unseal(s.SealedTokens, secrets); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", id, err))
		}
		proto.Merge(s, secrets)
	}
	return errors.Join(errs...)
}
