package nodeagent

import probes "github.com/bobbin/bobbin/internal/health"

// watchLock has the watchdog take a.mu, which all of the agent's work needs, and which no disk or keeper holds up.
func (a *Agent) watchLock() {
	probes.Watch(a.life, func() error { return a.await(a.life, func() bool { return true }) })
}
