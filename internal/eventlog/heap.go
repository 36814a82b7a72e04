package eventlog

import "github.com/bobbin/bobbin/internal/conf"

// ReservedHeap is the part of LogStart.HeapBytes that never counts towards the pool, in Spark's executors as in ours.
const ReservedHeap = 300 * conf.MiB
