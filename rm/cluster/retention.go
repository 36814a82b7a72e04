package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/rm/records"
)

// Ended applications may take this part of etcd's quota.
const endedShare = 3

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

func (r endedRecord) compare(other endedRecord) int {
	return cmp.Or(cmp.Compare(r.finishedMs, other.finishedMs), r.number.Compare(other.number))
}

func (e *endedApplications) add(a *application) {
	summary := a.record.Application
	if e.users == nil {
		e.users = map[string]*userEnded{}
	}
	u := cmp.Or(e.users[summary.User], new(userEnded))
	record := endedRecord{a, summary.FinishedMs, int64(proto.Size(a.record) + records.Overhead)}
	at, _ := slices.BinarySearchFunc(u.records, record, endedRecord.compare)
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
		return cmp.Or(cmp.Compare(weight(a), weight(b)), b.records[0].compare(a.records[0]))
	}))
}

// expire takes those that ended before a time.
func (e *endedApplications) expire(before time.Time) (expired []*application) {
	for _, u := range e.users {
		for len(u.records) > 0 && u.records[0].finishedMs < before.UnixMilli() {
			expired = append(expired, e.takeOldest(u))
		}
	}
	slices.SortFunc(expired, oldestFirst)
	return expired
}

func (c *Cluster) expireRegularly() {
	c.forgetOldApplications()
	c.setAlarm(new(alarm), min(time.Minute, c.config.KeepFor/2+time.Second), c.expireRegularly)
}

func (c *Cluster) forgetOldApplications() {
	ended := &c.applications.ended
	for _, a := range ended.expire(c.wall.Add(-c.config.KeepFor)) {
		a.retire()
	}
	for ended.count > c.config.KeepApplications {
		ended.takeFromMost(byCount).retireEarly("rm.keepApplications")
	}
}

// keepEnded keeps an application that has just ended. Only this makes room in etcd, and for little more than it
// takes, so that a smaller quota forgets nothing at a stroke.
func (c *Cluster) keepEnded(a *application) {
	ended := &c.applications.ended
	floor := ended.bytes - records.Overhead
	for ended.add(a); ended.bytes > max(c.facts.Quota/endedShare, floor) && ended.count > 1; {
		ended.takeFromMost(byBytes).retireEarly("their part of etcd.quota")
	}
	c.forgetOldApplications()
}

func (a *application) retireEarly(limit string) {
	// It is usual for old applications to make way.
	if summary := a.record.Application; a.cluster.since(summary.FinishedMs) < time.Hour {
		a.cluster.blame(summary.User, "has most of the ended applications, which are at "+limit+", so theirs are forgotten within the hour")
	}
	a.retire()
}

// retire forgets an ended application, and in the same write keeps what it used.
func (a *application) retire() {
	r := &a.cluster.applications
	r.forget(a)
	changes := []records.Change{records.DeleteApplication(a.id)}
	for _, usage := range r.forgotten.charge(a.record.Application) {
		changes = append(changes, records.PutUsage(usage))
	}
	a.cluster.write(nil, changes...)
}
