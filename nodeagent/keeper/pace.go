package keeper

import (
	"time"

	"github.com/bobbin/bobbin/nodeagent/output"
)

// A container goes on waiting for its reader while there is no agent. The next agent has this long to say that it
// still should, which an older one never does.
const paceHandOver = 30 * time.Second

// pace needs k.mu.
func (k *keeper) pace(pace *Pace) {
	if c := k.containers[pace.ID]; c != nil && pace.Stream >= 0 && pace.Stream < output.Streams {
		c.readTo[pace.Stream], c.pacedBy = pace.Offset, k.agent
		k.readOn.Broadcast()
	}
}

// handOverPaces follows an agent's arrival.
func (k *keeper) handOverPaces(agent *link[Event, Request]) {
	time.AfterFunc(paceHandOver, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, c := range k.containers {
			if k.agent == agent && c.pacedBy != agent {
				c.readTo = unpaced
			}
		}
		k.readOn.Broadcast()
	})
}

// awaitReader leaves room for what the pipe may hold at the exit, since a Writer keeps at least half of its cap.
func (c *container) awaitReader(p *pipe) {
	k := c.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tellOutput(c.ID)
	c.printedAt[p.stream] = time.Now()
	for !c.draining && c.readTo[p.stream] >= 0 && p.writer.Offset-c.readTo[p.stream] >= c.OutputCap/4 {
		c.held++
		k.readOn.Wait()
		c.held--
	}
}
