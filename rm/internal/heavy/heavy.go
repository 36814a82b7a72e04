// Package heavy names to the operator the users who have been refused or trimmed.
package heavy

import (
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

// A user is named for this long after they last had to pay.
const namedFor = time.Hour

// Users are those who have lately had to pay for a shortage. Any goroutine may use it.
type Users struct {
	Log *zap.Logger

	mu     sync.Mutex
	latest map[penaltyKind]penalty
}

// penaltyKind has the words before the first figure, since figures change from one time to the next.
type penaltyKind struct{ user, start string }

type penalty struct {
	text string
	at   time.Time
}

// Warn takes a sentence that follows the user's name.
func (h *Users) Warn(user, what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest == nil {
		h.latest = map[penaltyKind]penalty{}
	}
	kind, text := penaltyKind{user, what[:strings.IndexAny(what+"0", "0123456789")]}, "user "+user+" "+what
	if time.Since(h.latest[kind].at) > namedFor {
		h.Log.Warn(text)
	}
	h.latest[kind] = penalty{text, time.Now()}
}

// Warnings returns them in order.
func (h *Users) Warnings() (warnings []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.latest {
		if time.Since(p.at) <= namedFor {
			warnings = append(warnings, p.text)
		}
	}
	slices.Sort(warnings)
	return warnings
}
