// Package scheduler decides which application gets room on which node. It has no I/O, clock, goroutine or lock: one
// goroutine tells it what happened, calls Schedule, and carries out the decisions.
//
//	s, _ := scheduler.New(scheduler.DefaultConfig())
//	s.SetNode(scheduler.NodeSpec{Name: "node-1", Capacity: capacity})
//	app, _ := s.AddApp(scheduler.AppSpec{ID: id, User: "ada"})
//	s.AddAsk(app, 1, scheduler.Ask{Shape: shape, Count: 10})
//	decisions := s.Schedule(now) // after every batch of events, and again at decisions.Wake
//
// Time is a monotonic time.Duration from any origin. A container holds its room until Release, whatever was decided
// about it and even after its application is removed. The scheduler keeps the maps and slices that it is given, so
// callers must not change them afterwards.
package scheduler
