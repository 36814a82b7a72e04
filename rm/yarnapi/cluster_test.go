package yarnapi

import (
	"testing"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

func TestAQueueIsFoundOnlyByANameThatNoOtherHas(t *testing.T) {
	list := new(pb.QueueList)
	for _, path := range []string{"root", "dev", "dev.etl", "prod", "prod.dev", "prod.etl", "prod.reports"} {
		list.Queues = append(list.Queues, &pb.Queue{Path: path})
	}
	for name, want := range map[string]string{
		"root": "root", "dev": "root.dev", "prod.etl": "root.prod.etl", "root.dev.etl": "root.dev.etl", "reports": "root.prod.reports",
		"etl": "", "other": "",
	} {
		answer, err := new(server).describeQueue(t.Context(), list, &yarn.QueueRef{Name: name})
		if got := answer.GetQueue().GetPath(); err != nil || got != want {
			t.Errorf("%q finds %q, want %q: %v", name, got, want, err)
		}
	}
}
