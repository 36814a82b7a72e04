package scheduler

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The other tests' clusters fit in one word of a set. These span several chunks.
func TestAQueryYieldsJustTheNodesWithRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var index roomIndex
	var all, some nodeSet
	rooms := make([]vector, 2*slotsPerChunk+100)
	for slot := range rooms {
		all.put(slot, true)
		some.put(slot, slot > slotsPerChunk && slot%3 == 0)
	}
	for range 200 {
		for range 50 {
			slot := random.IntN(len(rooms))
			index.move(slot, &rooms[slot], &vector{random.Int64N(20) - 2, random.Int64N(1 << random.IntN(17))})
		}
		shape, from := vector{random.Int64N(18), 1 + random.Int64N(1<<random.IntN(16))}, random.IntN(len(rooms))
		within := []*nodeSet{&all, &some}[random.IntN(2)]
		var want []int
		for i := range rooms {
			if slot := (from + i) % len(rooms); within.has(slot) && shape.fitsIn(&rooms[slot]) {
				want = append(want, slot)
			}
		}
		query := index.query(&shape, []*nodeSet{&all})
		if got := slices.Collect(query.slots(from, within)); !slices.Equal(got, want) {
			t.Fatalf("%v from %d: got %v, want %v", shape, from, got, want)
		}
	}
}
