package yarnapi

import (
	"testing"

	pb "github.com/bobbin/bobbin/proto"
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
		got := ""
		if found := newQueueTree(list).find(name); found != nil {
			got = fullPath(found.Path)
		}
		if got != want {
			t.Errorf("%q finds %q, want %q", name, got, want)
		}
	}
}
