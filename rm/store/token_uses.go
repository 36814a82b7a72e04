package store

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin/bobbin/rm/records"
)

const tokenUsePrefix = "token-uses/"

// TokenID tells one of a user's tokens from the rest.
type TokenID struct{ User, Hash string }

func (t TokenID) key() string { return tokenUsePrefix + t.User + " " + t.Hash }

// PutTokenUse stores when a token was last used.
func PutTokenUse(token TokenID, at time.Time) records.Change {
	return records.Put(token.key(), timestamppb.New(at))
}

// DeleteTokenUse undoes PutTokenUse.
func DeleteTokenUse(token TokenID) records.Change { return records.Remove(token.key()) }

// TokenUses returns all that PutTokenUse has stored.
func (s *Store) TokenUses(ctx context.Context) (map[TokenID]time.Time, error) {
	var entries []records.Entry
	err := s.persist(ctx, "load the tokens' last uses", func(ctx context.Context) (err error) {
		entries, _, err = s.list(ctx, tokenUsePrefix)
		return err
	})
	if err != nil {
		return nil, err
	}
	uses := map[TokenID]time.Time{}
	for _, entry := range entries {
		at := new(timestamppb.Timestamp)
		if err := entry.Decode(at); err != nil {
			return nil, err
		}
		user, hash, _ := strings.Cut(strings.TrimPrefix(entry.Key, tokenUsePrefix), " ")
		uses[TokenID{user, hash}] = at.AsTime()
	}
	return uses, nil
}
