package store

import "strconv"

const revocationPrefix = statePrefix + "revocations/"

// PutRevocation stores that a user's applications are to be ended: those with ids from the term of clusterMs, or earlier.
// They may be too many for the transaction that revokes the user.
func PutRevocation(user string, clusterMs int64) Change {
	return Change{key: revocationPrefix + user, value: strconv.AppendInt(nil, clusterMs, 10)}
}

// DeleteRevocation follows the ends of those applications.
func DeleteRevocation(user string) Change { return remove(revocationPrefix + user) }
