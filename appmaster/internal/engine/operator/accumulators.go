package operator

import (
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Func is a basic aggregate or window function. The others, such as avg, are expressions of these.
type Func string

// The aggregate functions. All but First and Last skip nulls.
const (
	Count       Func = "count"
	Sum         Func = "sum" // of exact numbers: a decimal of 38 digits, so that no order of adding overflows early
	Min         Func = "min"
	Max         Func = "max"
	First       Func = "first"
	Last        Func = "last"
	FirstValue  Func = "first_not_null"
	LastValue   Func = "last_not_null"
	CollectList Func = "collect_list"
	MinBy       Func = "min_by" // of structs: the last whose first field is the least
	MaxBy       Func = "max_by"
	BitAnd      Func = "bit_and"
	BitOr       Func = "bit_or"
	BitXor      Func = "bit_xor"
	Product     Func = "product" // of doubles
	Moments     Func = "moments" // of doubles: a list of their count, mean and sum of squared deviations
	// HigherMoments adds the sums of the deviations' third and fourth powers.
	HigherMoments Func = "higher_moments"
	// CoMoments takes lists of two doubles. It gives a list of their count, the two means, the two sums of squared
	// deviations, and the sum of the deviations' products.
	CoMoments Func = "co_moments"
)

// Result is the type that f gives for an argument's type.
func (f Func) Result(arg vector.Type) vector.Type {
	switch {
	case f == Count:
		return vector.Int64
	case f == RowNumber || f == Rank || f == DenseRank:
		return vector.Int32
	case f == Sum && arg.Kind != vector.KindDouble:
		return vector.Decimal(vector.MaxPrecision, arg.Scale)
	case f == CollectList || f == Moments || f == HigherMoments || f.sketch() == quantiles:
		return vector.List(arg)
	case f.sketch() == distinct:
		return vector.Binary
	}
	return arg
}

// OfNoRows has one row: what f gives for none.
func (f Func) OfNoRows(result vector.Type) *vector.Vector {
	v := vector.New(result)
	switch f {
	case Count:
		v.AppendInt(0)
	case CollectList:
		v.EndValue(0)
	default:
		v.AppendNull()
	}
	return v
}

// An accumulator computes one function for every group, column-wise.
type accumulator interface {
	// add adds row i of values to group ids[i]. There are now that many groups, and each new one gets a row.
	add(ids []int32, groups int, values *vector.Vector)
	// merge is add for values that are results.
	merge(ids []int32, groups int, results *vector.Vector)
	// result has a row for each group, and is valid until reset, which must follow. Each of the carried groups, in
	// ascending order, first takes in the group before it, which makes a running aggregate.
	result(carried []int32) (*vector.Vector, error)
	reset()
	footprint() int64
}

func newAccumulator(f Func, result vector.Type) accumulator {
	state := column{vector.New(result)}
	switch {
	case f == Count:
		return &counter{state}
	case f == Sum && result.Kind == vector.KindDouble:
		return &floatSum{state}
	case f == Sum:
		return &exactSum{state}
	case f == CollectList:
		return &collector{column: state, elems: vector.New(*result.Elem)}
	case f == Moments || f == HigherMoments || f == CoMoments:
		return newMoments(f, state)
	case f == BitAnd || f == BitOr || f == BitXor || f == Product:
		return &folder{state, f}
	case f.sketch() == distinct:
		return &distinctSketches{state, 1 << int(f.parameter())}
	case f.sketch() == quantiles:
		return &quantileSketches{column: state, error: f.parameter()}
	}
	return newPicker(f, result)
}

// column is an accumulator's state, kept in the form of its result.
type column struct{ v *vector.Vector }

func (c column) reset()           { c.v.Reset() }
func (c column) footprint() int64 { return c.v.Footprint() }

// trackNulls keeps null the groups that have had only nulls. Call it before the state grows.
func (c column) trackNulls(ids []int32, groups int, values *vector.Vector) {
	if !values.HasNulls() && !c.v.HasNulls() {
		return
	}
	nulls := vector.Extended(c.v.Nulls, groups)
	for id := c.v.Len(); id < groups; id++ {
		nulls[id] = true
	}
	for i, id := range ids {
		nulls[id] = nulls[id] && values.IsNull(i)
	}
	c.v.Nulls = nulls
}

func (c column) carryNull(id int32) {
	if c.v.HasNulls() {
		c.v.Nulls[id] = c.v.Nulls[id] && c.v.Nulls[id-1]
	}
}

type counter struct{ column }

func (c *counter) add(ids []int32, groups int, values *vector.Vector) {
	c.v.Ints = vector.Extended(c.v.Ints, groups)
	switch counts := c.v.Ints; {
	case values.HasNulls():
		for i, id := range ids {
			counts[id] += int64(vector.Bit(!values.Nulls[i]))
		}
	case groups == 1:
		counts[0] += int64(len(ids))
	default:
		for _, id := range ids {
			counts[id]++
		}
	}
}

func (c *counter) merge(ids []int32, groups int, results *vector.Vector) {
	c.v.Ints = vector.Extended(c.v.Ints, groups)
	addByGroup(c.v.Ints, ids, results.Ints, results.Nulls)
}

func addByGroup[T int64 | float64](sums []T, ids []int32, values []T, nulls []bool) {
	for i, x := range values[:len(ids)] {
		if len(nulls) == 0 || !nulls[i] {
			sums[ids[i]] += x
		}
	}
}

func (c *counter) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		c.v.Ints[id] += c.v.Ints[id-1]
	}
	return c.v, nil
}

type floatSum struct{ column }

func (s *floatSum) add(ids []int32, groups int, values *vector.Vector) {
	s.trackNulls(ids, groups, values)
	s.v.Floats = vector.Extended(s.v.Floats, groups)
	addByGroup(s.v.Floats, ids, values.Floats, values.Nulls)
}

func (s *floatSum) merge(ids []int32, groups int, results *vector.Vector) {
	s.add(ids, groups, results)
}

func (s *floatSum) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		s.v.Floats[id] += s.v.Floats[id-1]
		s.carryNull(id)
	}
	return s.v, nil
}

// exactSum adds in 64 bits until some sum needs more.
type exactSum struct{ column }

// overflowed is the sum once it has passed 128 bits. It fits no type, so expr.Narrow deals with it as the mode says.
var overflowed = vector.Int128{Hi: math.MaxInt64, Lo: math.MaxUint64}

func (s *exactSum) add(ids []int32, groups int, values *vector.Vector) {
	s.trackNulls(ids, groups, values)
	s.v.Ints = vector.Extended(s.v.Ints, groups)
	done := 0
	if s.v.IsWide() {
		s.v.High = vector.Extended(s.v.High, groups)
	} else if !values.IsWide() && groups == 1 && !values.HasNulls() {
		done = addToOne(&s.v.Ints[0], values.Ints[:len(ids)])
	} else if !values.IsWide() {
		done = addNarrow(s.v.Ints, ids, values)
	}
	for i := done; i < len(ids); i++ {
		if !values.IsNull(i) {
			s.addWide(ids[i], values.DecimalAt(i))
		}
	}
}

// addNarrow returns how many rows it added before a sum would have overflowed.
func addNarrow(sums []int64, ids []int32, values *vector.Vector) int {
	nulls := values.Nulls
	for i, x := range values.Ints[:len(ids)] {
		if len(nulls) > 0 {
			x &= int64(vector.Bit(nulls[i]) - 1)
		}
		old := sums[ids[i]]
		sum := old + x
		if (old^sum)&(x^sum) < 0 {
			return i
		}
		sums[ids[i]] = sum
	}
	return len(ids)
}

// addToOne is addNarrow for one group, whose sum can stay in a register.
func addToOne(total *int64, values []int64) int {
	sum, overflows := *total, int64(0)
	for _, x := range values {
		sum, overflows = sum+x, overflows|(sum^(sum+x))&(x^(sum+x))
	}
	if overflows < 0 {
		return 0
	}
	*total = sum
	return len(values)
}

func (s *exactSum) addWide(id int32, x vector.Int128) {
	old := s.v.DecimalAt(int(id))
	sum, ok := old.Add(x)
	if !ok || old == overflowed || x == overflowed {
		sum = overflowed
	}
	s.v.SetDecimal(int(id), sum)
}

func (s *exactSum) merge(ids []int32, groups int, results *vector.Vector) {
	s.add(ids, groups, results)
}

func (s *exactSum) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		s.addWide(id, s.v.DecimalAt(int(id-1)))
		s.carryNull(id)
	}
	return s.v, nil
}

// folder combines values with an operator.
type folder struct {
	column
	f Func
}

func (f *folder) add(ids []int32, groups int, values *vector.Vector) {
	for f.v.Len() < groups {
		f.v.AppendNull()
	}
	for i, id := range ids {
		f.fold(id, values, i)
	}
}

func (f *folder) fold(id int32, values *vector.Vector, i int) {
	if values.IsNull(i) {
		return
	}
	first := f.v.Nulls[id]
	switch f.v.Nulls[id] = false; {
	case f.f == Product && first:
		f.v.Floats[id] = values.Floats[i]
	case f.f == Product:
		f.v.Floats[id] *= values.Floats[i]
	case first:
		f.v.Ints[id] = values.Ints[i]
	case f.f == BitAnd:
		f.v.Ints[id] &= values.Ints[i]
	case f.f == BitOr:
		f.v.Ints[id] |= values.Ints[i]
	default:
		f.v.Ints[id] ^= values.Ints[i]
	}
}

func (f *folder) merge(ids []int32, groups int, results *vector.Vector) { f.add(ids, groups, results) }

func (f *folder) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		f.fold(id, f.v, int(id-1))
	}
	return f.v, nil
}
