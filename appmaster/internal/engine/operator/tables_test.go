package operator

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/engine/vector/vectortest"
)

func TestOrdererAgreesWithComparing(t *testing.T) {
	types := []vector.Type{vector.Int64, vector.Decimal(38, 0), vector.Double, vector.String}
	for seed := range uint64(200) {
		random, b := rand.New(rand.NewPCG(seed, 0)), vector.NewBatch(types)
		spread := random.IntN(64)
		for b.Len < 1<<(seed%12) {
			x := int64(random.Uint64()) >> spread
			b.Columns[0].AppendInt(x)
			b.Columns[1].AppendDecimal(vector.Int128{Hi: x % 3, Lo: random.Uint64() << spread})
			b.Columns[2].AppendFloat([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 0, float64(x)}[random.IntN(5)])
			b.Columns[3].AppendString(strings.Repeat("\x00", random.IntN(4)*7*int(seed%7)) + "ab\xff"[random.IntN(4):])
			if random.IntN(10) == 0 {
				b.Columns[random.IntN(len(types))].SetNull(b.Len)
			}
			b.Len++
		}
		var order []SortKey
		for _, column := range random.Perm(len(types))[random.IntN(len(types)):] {
			order = append(order, SortKey{column, random.IntN(2) == 0, random.IntN(2) == 0})
		}
		checkOrder(t, b, order)
	}
}

// The padding moves the value's sort key across the edges of words, and past the last word.
func TestOrdererAgreesWithComparingNestedValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := vectortest.Vector(t, vectortest.Type(t, 3), 12)
		padding := strings.Repeat("x", rapid.IntRange(0, 120).Draw(t, "padding"))
		pair := vector.Struct(vector.Field{Name: "a", Type: vector.String}, vector.Field{Name: "b", Type: values.Type})
		b := vector.NewBatch([]vector.Type{values.Type, pair})
		for _, row := range rapid.SliceOfN(rapid.IntRange(0, values.Len()-1), 1, 60).Draw(t, "rows") {
			b.Columns[0].AppendRow(values, row)
			padded := b.Columns[1]
			padded.Fields[0].AppendString(padding)
			padded.Fields[1].AppendRow(values, row)
			padded.EndStruct()
			b.Len++
		}
		for column := range b.Columns {
			checkOrder(t, b, []SortKey{{column, rapid.Bool().Draw(t, "descending"), rapid.Bool().Draw(t, "nulls last")}})
		}
	})
}

func checkOrder(t rapid.TB, b *vector.Batch, order []SortKey) {
	keys, want := view(b, keyColumns(order)), vector.Sequence(nil, 0, b.Len)
	slices.SortStableFunc(want, func(i, j int32) int { return compareRows(order, keys, int(i), keys, int(j)) })
	if !slices.Equal(new(Orderer).Sort(b, order), want) {
		t.Fatalf("%d rows are in the wrong order for %v", b.Len, order)
	}
	if !slices.IsSorted(vector.Gather(nil, order[0].leadWords(nil, keys.Columns[0]), want)) {
		t.Fatalf("the lead words of %d rows disagree with the order %v", b.Len, order)
	}
}

// Decimals that differ only in their upper half share a hash.
func TestKeysThatShareAHashStayApart(t *testing.T) {
	types := []vector.Type{vector.Decimal(38, 0)}
	batchOf := func(highs ...int64) *vector.Batch {
		b := vector.NewBatch(types)
		for _, high := range highs {
			b.Columns[0].AppendDecimal(vector.Int128{Hi: high, Lo: 1})
			b.Len++
		}
		return b
	}
	table := newKeyTable(types)
	if ids := table.insert(new(keyLookup), batchOf(5, 0, 5, 7, 0)); !slices.Equal(ids, []int32{0, 1, 0, 2, 1}) {
		t.Errorf("inserting gives the ids %v", ids)
	}
	if ids := table.find(new(keyLookup), batchOf(7, 6, 0)); !slices.Equal(ids, []int32{2, -1, 1}) {
		t.Errorf("finding gives the ids %v", ids)
	}
}

// Keys drift and jump, so that the grid is started, outgrown and given up.
func TestGrouperAgreesWithAMap(t *testing.T) {
	types := []vector.Type{vector.Int64, vector.Int64}
	for seed := range uint64(30) {
		random, g, want := rand.New(rand.NewPCG(seed, 0)), newGrouper(types), map[[2]int64]int32{}
		for base, round := int64(0), 0; round < 20; round++ {
			base += int64(random.Uint64()) >> (63 - random.IntN(2*int(seed)+1))
			b := vector.NewBatch(types)
			for ; b.Len < 500; b.Len++ {
				b.Columns[0].AppendInt(base + random.Int64N(50))
				b.Columns[1].AppendInt(random.Int64N(3))
			}
			for i, id := range g.group(b) {
				key := [2]int64{b.Columns[0].Ints[i], b.Columns[1].Ints[i]}
				if known, ok := want[key]; ok && known != id || !sameRow(g.table.keys, int(id), b, i) {
					t.Fatalf("seed %d: the key %v has the wrong group", seed, key)
				}
				want[key] = id
			}
		}
	}
}
