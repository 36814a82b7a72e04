// Package dag makes all of a driver's decisions: which task runs where, what is run again after a failure, which
// stragglers are copied, and how many executors are wanted. It has no I/O, clock, goroutine or lock.
//
// Its owner tells it the time and what happened, then carries out what it decided:
//
//	s.Advance(elapsed)
//	s.TaskEnded(report) // any number of events; late and repeated ones are harmless
//	for _, effect := range s.Decide() { ... }
//	wakeAt := s.Deadline()
//
// # What the owner must do
//
//   - Give times as offsets on a monotonic clock, so that the wall clock can't move them.
//   - Carry out the effects in order, and before the next event, which reuses their memory.
//   - Report the end of every attempt, a killed one too, and of every move. Until then it holds its slot and its stage's files.
//   - Report a lost executor twice: Disconnected as soon as it is known, so that its tasks run elsewhere, and Exited when
//     the cluster says why, which settles who is to blame.
//   - Release each map stage that no later job will read. Its output is kept until then.
//
// # Who owns what
//
//	round           the settings, the time, and the effects so far
//	stageGraph      stages and their tasks
//	executorTable   executors and nodes
//	evacuation      who is leaving, and what has to move
//	blockTable      where cached blocks are
//	exclusion       failures of executors and nodes, and the nodes to avoid
//	outputTracker   where map output is
//	speculator      stragglers
//	attemptTable    attempts that have not ended
//	dispatcher      which task runs where, and locality
//	jobTable        jobs, and which stages run for them
//	outcomes        what follows from an attempt's end
//	decommissioner  moves, and an executor's end
//	allocator       how many executors are wanted
//
// Each uses only those above it, and none knows the Scheduler. One that needs something of a later part leaves a note,
// such as stageGraph.stale or executorTable.idleAt, which Decide acts on.
//
// # Rules
//
// Which stages should run is worked out afresh from the jobs and the output that exists. So a lost output needs no
// recovery of its own: its task is no longer done, and the next Decide starts whatever that calls for.
//
// A task is the unit of retry. A failed fetch costs the outputs that were lost, and leaves the reading stage's other
// attempts running, since they may have read them already.
//
// A task that is run again may write other rows. Each output has a digest, and if it differs, all that was made from
// the old one is thrown away, unless the stage is keyed. A job whose results have been passed on can't do that, and fails.
//
// A report names its attempt, and a loss the attempt and the server that it was read from. One that no longer matches
// is dropped, which is what makes late and repeated reports harmless.
//
// At most one attempt of a task has the permit to commit, and no other succeeds while it does.
//
// An executor is blamed for a task's failure only once the task has succeeded elsewhere. Exclusion never leaves a task
// with nowhere to run, nor the application with no node to ask for.
//
// The same events give the same effects. Maps are read in the order of their keys wherever that could show.
//
// # Tests
//
// testdata has scenarios as scripts. The simulation runs random jobs among executors that fail, and checks their results.
package dag
