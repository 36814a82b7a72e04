// Package cluster is what a leader knows and decides: applications, their attempts, nodes and containers.
//
// It has no I/O, clock, goroutine or lock, and the same events always give the same effects. One goroutine drives it:
//
//	c, _ := cluster.New(config, stored, time.Now(), facts)
//	effects := c.Step(time.Now(), facts, events...) // after each batch of events, and again after effects.Wake
//
// The caller stores the Writes in order, delivers the messages, and then wakes those whose calls are Answered.
// A Cluster lasts for one term. When that ends, it and all its streams are dropped, and the next is built anew.
//
// # What is stored, and when
//
// etcd holds intent, and agents hold fact. No container is stored, so grants and exits cost no write.
// Four things wait for their record, since the next leader must know of them:
//
//   - A submission is answered once it is stored. A repeat has the same key, and gets the same application.
//   - A node gets containers once it is stored as being in the roster, and not lost.
//   - An attempt's app master is launched once its container and node are stored, so no leader starts a second.
//   - An end is made known once it is stored. Until then the application is "ending", and takes no other.
//     Nothing of it is killed or forgotten meanwhile.
//
// # Recovery
//
// A new leader starts with applications and a roster, and no containers. Each node in the roster is "awaited" until its
// agent reports or times out, and gets no grant before that. Meanwhile app masters register and claim the containers that they
// hold. A claim takes no room. When its node reports, it is either confirmed and booked, or lost. A reported container
// that nobody claims is offered to its app master, and one that nobody wants is a "stray": it is killed, and its node gets
// nothing new until it has gone. So the scheduler never sees room that is in use.
//
// A container's id has the epoch of the leader that granted it. A leader knows all of its own grants, so one of them that it
// doesn't know has been given up for lost, and is never taken back.
//
// # Attempts
//
// An attempt's containers end with it, unless the submission keeps them. Then they, and their exits, pass to the next attempt.
//
// # Exits
//
// An agent repeats an exit until it is acknowledged, and that is only once the app master has acknowledged it, or what
// follows from it is stored. So an exit can be repeated, and is never lost. App masters drop the repeats.
//
// # Cost
//
// No event walks all nodes. Listings read copy-on-write trees of views, which are brought up to date only when one is wanted,
// and a few thousand at a step. Messages leave unsigned, since the goroutines that send them can sign in parallel.
// They leave at a bounded rate, so under load a stream gets fewer and larger ones, up to a second or two late.
package cluster
