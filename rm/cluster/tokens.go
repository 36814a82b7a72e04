package cluster

import (
	"maps"
	"slices"

	"github.com/bobbin/bobbin/rm/records"
)

// TokenUse says that an application has delegation tokens to be renewed or, once its end is stored, cancelled.
type TokenUse struct {
	Application string
	// Sealed is its submission's SealedRenewals.
	Sealed []byte
	// Ended ones have a record, which whoever cancels the tokens is to delete. A new leader announces those again.
	Ended bool
}

func (a *application) announceTokens(ended bool) {
	if sealed := a.submission.SealedRenewals; len(sealed) > 0 {
		a.cluster.out.Tokens = append(a.cluster.out.Tokens, TokenUse{a.id, sealed, ended})
	}
}

// endedTokens is stored along with the end, so that no failover comes between that and their cancellation.
func (a *application) endedTokens() []records.Change {
	if len(a.submission.SealedRenewals) == 0 {
		return nil
	}
	return []records.Change{records.PutEndedTokens(a.id, a.submission.SealedRenewals)}
}

func (c *Cluster) recoverEndedTokens(stored map[string][]byte) {
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		c.out.Tokens = append(c.out.Tokens, TokenUse{id, stored[id], true})
	}
}

// WarnOfTokens sets a live application's TokenWarning. The one that it has when it ends stays.
type WarnOfTokens struct{ Application, Warning string }

func (e WarnOfTokens) apply(c *Cluster) error {
	if a := c.applications.get(e.Application); a != nil && a.live() && a.record.Application.TokenWarning != e.Warning {
		a.record.Application.TokenWarning = e.Warning
		a.changed()
	}
	return nil
}
