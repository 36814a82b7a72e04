package rm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
)

// endedApplications are those that are over and remembered, by user, so that the heaviest user's can go first.
// The zero value is empty.
type endedApplications struct {
	// users has no empty entry.
	users map[string]*userEnded
	count int
	bytes int64
}

type userEnded struct {
	// records are in the order that they ended.
	records []endedRecord
	bytes   int64
}

type endedRecord struct {
	*application
	finishedMs, bytes int64
}

func byCount(u *userEnded) int64 { return int64(len(u.records)) }

func byBytes(u *userEnded) int64 { return u.bytes }

func (e *endedApplications) add(a *application) {
	summary := a.record.Application
	if e.users == nil {
		e.users = map[string]*userEnded{}
	}
	u := cmp.Or(e.users[summary.User], new(userEnded))
	record := endedRecord{a, summary.FinishedMs, int64(proto.Size(a.record) + recordOverhead)}
	at, _ := slices.BinarySearchFunc(u.records, record.finishedMs+1, func(r endedRecord, ms int64) int { return cmp.Compare(r.finishedMs, ms) })
	e.users[summary.User], u.records, u.bytes = u, slices.Insert(u.records, at, record), u.bytes+record.bytes
	e.count, e.bytes = e.count+1, e.bytes+record.bytes
}

func (e *endedApplications) takeOldest(u *userEnded) *application {
	record := u.records[0]
	u.records[0], u.records, u.bytes = endedRecord{}, u.records[1:], u.bytes-record.bytes
	if e.count, e.bytes = e.count-1, e.bytes-record.bytes; len(u.records) == 0 {
		delete(e.users, record.record.Application.User)
	}
	return record.application
}

// takeFromMost takes the oldest of the user who weighs most. There must be one.
func (e *endedApplications) takeFromMost(weight func(*userEnded) int64) *application {
	return e.takeOldest(slices.MaxFunc(slices.Collect(maps.Values(e.users)), func(a, b *userEnded) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(b.records[0].finishedMs, a.records[0].finishedMs))
	}))
}

// expire takes those that ended before a time.
func (e *endedApplications) expire(before time.Time) (expired []*application) {
	for _, u := range e.users {
		for len(u.records) > 0 && u.records[0].finishedMs < before.UnixMilli() {
			expired = append(expired, e.takeOldest(u))
		}
	}
	return expired
}
