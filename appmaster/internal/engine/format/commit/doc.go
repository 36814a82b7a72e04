// Package commit makes a write's files part of a table once, whole and alone, whoever else is writing and whenever the
// driver stops. It knows files and folders, not rows.
//
//	write, err := commit.Begin(ctx, commit.Options{Store: store, Table: "s3://lake/orders", Mode: commit.Append, Permit: permit})
//	// Tasks write below write.Staging.
//	err = write.Commit(ctx, moves, rows)
//
// Readers list through [List] and [StateOf], which hide what is not yet or no longer in the table.
//
// # What storage offers
//
// On a disk and on HDFS a rename is one step. It fails if its source or its destination's parent is gone, or if the
// destination is a folder with something in it. Only a local disk can exchange two folders. S3 has no rename, but its
// listings are current and a PUT can depend on the ETag that it replaces. Nothing offers a lock that stops a holder
// who was only paused, and over a network a step that reports an error may have happened.
//
// # Invariants
//
//  1. No two writes use the same file name. So moving or removing a file is safe to repeat, however late.
//  2. One step decides a write, and anyone can veto that step for good. The veto and the step can't both succeed.
//  3. A write is announced before it looks at the table, and looks only once every earlier write is settled or vetoed.
//  4. All that follows the decision can be done by anyone, any number of times.
//  5. A write's id is in the manifest's history before its journal goes, and overwrites carry the history over.
//  6. A driver asks for its permit after it has announced, and a later attempt first vetoes what earlier ones announced.
//
// Clocks and heartbeats only choose when to veto. A wrong guess fails a write, which has then changed nothing.
//
// # Three ways to commit
//
//	         announced by          decided by                        vetoed by
//	create   its "new" folder      renaming new to the table         renaming new away
//	swap     a journal             exchanging new and the table      renaming new away
//	         or without exchange   renaming the table into "aside"   removing aside, which works only while it is empty
//	journal  a journal             renaming a draft over it          removing the draft's folder
//	         or on S3              a PUT if it is unchanged          the same PUT, marked aborted
//
// A journal, TABLE/_journal-ID, hides the write's files until it is committed, and after that the files that they
// replace. Staging is in TABLE/_staging-ID, so a swap takes it away, and the writes that were under way fail. What must
// be outside the table is in its annex, the sibling .staging.NAME, where whoever misses the table finds half a swap.
// Nothing makes a folder's parents once a write has begun, or a vetoed write could rebuild what its veto removed.
//
// On S3 a copy that began before a veto may end after it. So an aborted journal stays for an hour, hiding its files.
//
// # Turns
//
// Writers take turns by Lamport's bakery algorithm. A journal says that its writer is choosing; one that sees no other
// goes at once, and the rest each store a ticket. A write to a key=value folder also waits for the tables above it,
// whose writes veto those below that they would disturb.
//
// # Attempts
//
// A driver that is lost runs again from the start. [Attempt] has the rules by which it recognises what it has committed.
//
// # Journals of the first release
//
// They name no writer, have no heartbeat and take no turn. They are settled like the rest once their staging folder is
// gone or they have been silent for long enough. Ours are still in their format, so that its readers heed them.
package commit
