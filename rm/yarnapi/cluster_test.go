package yarnapi

import (
	"context"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

type coreWithQueues struct {
	Core
	paths []string
}

func (c coreWithQueues) Queues(context.Context) (*pb.QueueList, error) {
	list := new(pb.QueueList)
	for _, path := range c.paths {
		list.Queues = append(list.Queues, &pb.Queue{Path: path})
	}
	return list, nil
}

func TestAQueueIsFoundOnlyByANameThatNoOtherHas(t *testing.T) {
	d := &door{core: coreWithQueues{paths: []string{"root", "dev", "dev.etl", "prod", "prod.dev", "prod.etl", "prod.reports"}}}
	for name, want := range map[string]string{
		"root": "root", "dev": "root.dev", "prod.etl": "root.prod.etl", "root.dev.etl": "root.dev.etl", "reports": "root.prod.reports",
		"etl": "", "other": "",
	} {
		answer, err := d.queue(t.Context(), &yarn.QueueRef{Name: name})
		if got := answer.GetQueue().GetPath(); err != nil || got != want {
			t.Errorf("%q finds %q, want %q: %v", name, got, want, err)
		}
	}
}
