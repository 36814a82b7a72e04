// Command hello-master is an app master of its own: it runs its arguments as a command in three containers.
//
//	bobbin submit ./examples/hello-master sh -c 'echo hello from $BOBBIN_NODE'
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
)

func main() {
	ctx := context.Background()
	credentials, err := client.AttemptCredentials()
	if err != nil {
		log.Fatal(err)
	}
	master, err := client.Register(ctx, credentials, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := master.Finish(ctx, work(ctx, master, 3)); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context, master *client.Master, left int64) error {
	ask := &pb.Ask{Id: 1, Change: left, Resources: &pb.Resources{Cores: 1, MemoryMib: 256}}
	master.Ask(ask)
	for left > 0 {
		events, err := master.Next(ctx)
		if err != nil {
			return err
		}
		for _, lease := range events.Leases {
			master.Start(lease, &pb.LaunchSpec{Command: client.Bytes(os.Args[1:]...)})
		}
		for _, exit := range events.Exits {
			switch {
			case exit.Succeeded():
				left--
			case exit.OwnFault():
				return errors.New(exit.Summary())
			default: // It was preempted, or lost with its node.
				ask.Change = 1
				master.Ask(ask)
			}
		}
		if len(events.Refusals) > 0 {
			return errors.New(events.Refusals[0].Reason)
		}
	}
	return nil
}
