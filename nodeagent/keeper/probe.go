package keeper

import (
	"fmt"
	"syscall"
)

// probe launches a command of the keeper's own choosing, as the agent's account, so any failure is the node's.
func (c *container) probe(launch *Launch) error {
	accounts := c.keeper.accounts
	owner := *accounts.agent
	var err error
	if accounts.switching {
		owner.credential = &syscall.Credential{Uid: uint32(owner.uid), Gid: uint32(owner.gid)}
		if _, err = c.keeper.children.output("getent", "passwd", fmt.Sprint(owner.uid)); err != nil {
			err = fmt.Errorf("getent passwd %d: %w", owner.uid, err)
		}
	}
	if err == nil {
		err = c.launchAs(&owner, &Launch{Args: []string{"/bin/sh", "-c", ":"}, Scratch: launch.Scratch, Files: map[string][]byte{"probe": {'\n'}}})
	}
	if err != nil {
		return &Failure{Cause: NodeFault, Message: err.Error()}
	}
	return nil
}
