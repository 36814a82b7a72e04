package dag

import (
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/task"
)

// Written is what a map task wrote to one partition.
type Written struct {
	Partition   int
	Bytes, Rows int64
}

// sizes are exact for each partition. For each map task and partition there is one byte, on a logarithmic scale, so
// that 10,000 maps by 10,000 partitions take 100 MB.
type sizes struct {
	bytes, rows []int64
	byMap       [][]byte // nil for a map that wrote nothing
}

const sizeBase = 1.1

var sizeOfCode = func() (table [256]int64) {
	for code := 1; code < len(table); code++ {
		table[code] = int64(math.Round(math.Pow(sizeBase, float64(code-1))))
	}
	return table
}()

func codeOfSize(bytes int64) byte {
	code, _ := slices.BinarySearch(sizeOfCode[:255], bytes)
	return byte(code)
}

func newSizes(spec *task.Stage) sizes {
	return sizes{bytes: make([]int64, spec.Partitions), rows: make([]int64, spec.Partitions), byMap: make([][]byte, spec.Tasks)}
}

// record notes a map task's sizes. A rerun that differs adds to the totals only where the first run wrote nothing, as
// what that wrote is no longer known exactly. So a total of 0 always means an empty partition.
func (z *sizes) record(mapTask int, written []Written) {
	earlier := z.byMap[mapTask]
	z.byMap[mapTask] = nil
	if len(written) > 0 {
		z.byMap[mapTask] = make([]byte, len(z.bytes))
	}
	for _, w := range written {
		if w.Partition < 0 || w.Partition >= len(z.bytes) {
			continue
		}
		z.byMap[mapTask][w.Partition] = codeOfSize(w.Bytes)
		if earlier == nil || earlier[w.Partition] == 0 {
			z.bytes[w.Partition] += w.Bytes
			z.rows[w.Partition] += w.Rows
		}
	}
}

func sizeIn(codes []byte, partition int) int64 {
	if codes == nil {
		return 0
	}
	return sizeOfCode[codes[partition]]
}

// snapshot is safe to hand to another goroutine: a map's codes are replaced, never changed.
func (z *sizes) snapshot() task.Sizes {
	byMap := slices.Clone(z.byMap)
	return task.Sizes{Partitions: slices.Clone(z.bytes), Rows: slices.Clone(z.rows), ByMap: func(partition int) []int64 {
		sizes := make([]int64, len(byMap))
		for m, codes := range byMap {
			sizes[m] = sizeIn(codes, partition)
		}
		return sizes
	}}
}

// eachMap calls visit with roughly how many bytes of a range each map task wrote.
func (z *sizes) eachMap(r task.Range, visit func(mapTask int, bytes int64)) {
	from, to := r.Maps(len(z.byMap))
	for m := from; m < to; m++ {
		var bytes int64
		for p := r.From; p < r.To; p++ {
			bytes += sizeIn(z.byMap[m], p)
		}
		visit(m, bytes)
	}
}

// Input is how much a task has to read.
type Input struct{ Bytes, Rows int64 }

func (z *sizes) of(r task.Range) (in Input) {
	for p := r.From; p < r.To; p++ {
		in.Bytes += z.bytes[p]
		in.Rows += z.rows[p]
	}
	if r.ToMap > 0 && in.Bytes > 0 {
		var part int64
		z.eachMap(r, func(_ int, bytes int64) { part += bytes })
		in = Input{Bytes: part, Rows: int64(float64(in.Rows) * float64(part) / float64(in.Bytes))}
	}
	return in
}

// ownInputs yields what a task reads of each parent. It leaves out broadcasts, which are the same for all.
func (st *Stage) ownInputs(position int) func(yield func(*Stage, task.Range) bool) {
	return func(yield func(*Stage, task.Range) bool) {
		for i, input := range st.Spec.Inputs {
			broadcast := len(input.Ranges) == 1 && st.Spec.Tasks > 1
			if !broadcast && !yield(st.Parents[i], input.RangeOf(st.index(position))) {
				return
			}
		}
	}
}

func (st *Stage) inputOf(position int) (sum Input) {
	if st.Spec.InputBytes != nil {
		sum.Bytes = st.Spec.InputBytes[st.index(position)]
	}
	for parent, r := range st.ownInputs(position) {
		in := parent.of(r)
		sum.Bytes += in.Bytes
		sum.Rows += in.Rows
	}
	return sum
}
