// Package scheduler decides which application gets room on which node. It has no I/O, clock, goroutine or lock: one
// goroutine tells it what happened, calls Schedule, and carries out the decisions.
//
//	s, _ := scheduler.New(scheduler.DefaultConfig())
//	s.SetNode(scheduler.NodeSpec{Name: "node-1", Capacity: capacity})
//	app, _ := s.AddApp(scheduler.AppSpec{ID: id, User: "ada"})
//	s.AddAsk(app, 1, scheduler.Ask{Shape: shape, Count: 10})
//	decisions := s.Schedule(now) // after every batch of events, and again at decisions.Wake
//
// # What the caller must do
//
//   - Pass a monotonic time, from any origin.
//   - Carry out the decisions before the next Schedule, which reuses their memory.
//   - Release every container. It holds its room until then, whatever was decided about it and even after its
//     application is removed, since its process may still be running.
//   - Leave alone the maps and slices that it has passed in. The scheduler keeps them.
//   - After a failover, call SetRecovering(true), add the applications and Recover their containers as nodes report, and
//     then call SetRecovering(false). The scheduler stores nothing.
//
// # Words
//
// An ask is a number of like containers that an application waits for. A class is all asks for which the same room will
// do. A hold keeps room for one grant of an ask, and is of two sorts: a promise has victims that will free the room, and
// a reservation waits for containers to end by themselves.
//
// # Who owns what
//
//	round        the time, timers, the budget of work, and the decisions so far
//	nodeTable    nodes, and the indexes of their room and labels
//	classTable   classes, and which of them are known not to fit
//	queueTree    queues, their caps and guarantees, and who is next in line
//	router       which queue an application enters
//	admission    which applications may run
//	holdTable    promises and reservations
//	appTable     applications, with their asks and containers
//	nodeFinder   which node a grant goes to
//	reserver     when to reserve, and when to give up
//	allocator    grants
//	evictor      victims, from warning to kill
//	planner      which containers must go for one grant
//	preemptor    for which asks to look for victims, and when
//	feasibility  asks that can never be met
//	explainer    why an ask waits
//
// Each uses only those above it, and none knows the Scheduler.
//
// # Rules
//
// Events keep the books, and only Schedule decides. An event leaves a note of what it may have made possible: a dirty
// node, a loosened limit, an arrival. So a batch of events is judged as a whole, and the order within it favours nobody.
//
// Schedule hands out room in a fixed order: to holds, then to asks by their place in the tree. It preempts only for what
// then still waits, so nothing is killed for an ask that free room could have served.
//
// A call does a bounded amount of work, and asks to be woken at once if more is left. Its caller's loop has other duties.
//
// What failed is not tried again until its cause changes. A class that found no room is closed until a node with room
// for it turns dirty, and one that met a cap is blocked there until that limit is loosened. The tree knows which classes
// each subtree wants, so asks that can't be served cost those behind them nothing.
//
// No event or query goes over all nodes. Searches read indexes, which pass over thousands of full nodes in a step, and
// counts are kept by kind of node. Only the search for victims may have to try every node, and it takes a few hundred at a time.
//
// No two holds keep the same room, and a gang's hold covers all its members, so holds can't deadlock.
//
// Preemption must come to an end: entitlement.go has the argument. users.go says how one user is kept from taking what
// preemption can't give back.
//
// The same events give the same decisions. Nothing is random, and no decision depends on the order of a map.
//
// # Tests
//
// testdata has scenarios as scripts. The property tests play random events, and after each Schedule work out again from
// the containers and asks all that is kept incrementally.
package scheduler
