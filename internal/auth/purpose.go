package auth

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/bobbin/bobbin/proto"
)

// AnyNodeServer is a second name in every node's certificate, for scrapers, which check one name for all their targets.
const AnyNodeServer = "nodes.bobbin"

// ForPages derives the keys of browsers' sessions, which are thus good nowhere else. No node's name has a space.
func (k *Keyring) ForPages() *Keyring { return k.ForNode("the sessions") }

// ForMetrics derives, from the root's keys or a node's, those of tokens that only read metrics there.
func (k *Keyring) ForMetrics() *Keyring { return k.ForNode("the metrics") }

// ForHadoop derives the keys of the tokens that Hadoop's clients hold, which are thus good only for YARN's protocols.
func (k *Keyring) ForHadoop() *Keyring { return k.ForNode("the Hadoop clients") }

// MasterKey derives the key with which an attempt's app master checks its clients' tokens. An app master takes it only once,
// so it comes from the newest root key as of the submission, which is kept for as long as the application lives.
func (k *Keyring) MasterKey(app *pb.Application) []byte {
	chosen := slices.Index(k.keys, slices.MinFunc(k.keys, func(a, b *pb.Key) int { return cmp.Compare(a.Id, b.Id) }))
	for i, key := range k.keys {
		if key.CreatedMs <= app.SubmittedMs && key.Id > k.keys[chosen].Id {
			chosen = i
		}
	}
	return k.mac(chosen, fmt.Appendf(nil, "\x00clients of %s %d", app.Id, app.Attempt))
}
