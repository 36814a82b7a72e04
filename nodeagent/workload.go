package nodeagent

import (
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// workload is what the node holds room for, and what it lately has. daemon.mu guards it.
type workload struct {
	// capacity.Named is replaced and never changed, since reports share it. used is the sum of the containers' grants.
	capacity, used resource.Amount
	// containers has each from its grant until its exit is reported, and spent for a while after that.
	containers map[string]*container
	spent      recent[spentGrant]
	// applications has each that has a container, files or a reader here. ended has those that the leader has lately ended.
	applications map[string]*application
	ended        recent[struct{}]
}

// recent remembers each key for at least recentFor, by dropping the older of two generations.
type recent[V any] struct {
	young, old map[string]V
	turned     time.Time
}

const recentFor = time.Minute

func (r *recent[V]) put(key string, value V) {
	if r.age(); r.young == nil {
		r.young = map[string]V{}
	}
	r.young[key] = value
}

func (r *recent[V]) age() {
	if time.Since(r.turned) > recentFor {
		r.young, r.old, r.turned = nil, r.young, time.Now()
	}
}

func (r *recent[V]) get(key string) (V, bool) {
	if value, ok := r.young[key]; ok {
		return value, true
	}
	value, ok := r.old[key]
	return value, ok
}

func (r *recent[V]) has(key string) bool {
	_, ok := r.get(key)
	return ok
}
