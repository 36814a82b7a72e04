package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/resource"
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

// On a cluster this large the kinds answer for all but the nearest nodes.
func TestScatteredRoomIsFoundOnALargeCluster(t *testing.T) {
	s, _ := New(DefaultConfig())
	a, _ := s.AddApp(AppSpec{User: "ada"})
	capacity, free := resource.Amount{Cores: 1, MemoryMiB: 1000}, []int{1500, 3000, 5000, 7000, 8500}
	for i := range 2*slotsPerChunk + 500 {
		if n, _ := s.SetNode(NodeSpec{Name: fmt.Sprint(i), Capacity: capacity}); !slices.Contains(free, i) {
			s.Recover(a, n, ContainerSpec{Shape: []resource.Amount{{Cores: 1}, {MemoryMiB: 1000}}[i%2]})
		}
	}
	s.Avoid(a, []string{"1500"})
	var got []int
	for id, ask := range []Ask{{Count: 1, Master: true}, {Count: 2, Gang: true}, {Count: 5}} {
		ask.Shape = capacity
		_ = s.SetAsk(a, int64(id), ask)
		for _, c := range s.Schedule(0).Granted {
			got = append(got, c.Node.slot)
		}
	}
	if slices.Sort(got[1:]); !slices.Equal(got, free[1:]) {
		t.Errorf("the grants are on %v, want %v", got, free[1:])
	}
}
