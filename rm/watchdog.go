package rm

import "time"

// probeLoop returns once the leader's loop has run an event, or has returned. A standby has no loop to be stuck.
// The end of the term is not enough, since a manager whose loop is stuck never campaigns again.
func (m *manager) probeLoop() error {
	l := m.leader.Load()
	if l == nil {
		return nil
	}
	ran := make(chan struct{})
	l.do(func() { close(ran) })
	for m.leader.Load() == l {
		select {
		case <-ran:
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}
