package vector

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func drawInt128(t *rapid.T) Int128 {
	if rapid.Bool().Draw(t, "narrow") {
		return Int128Of(rapid.Int64().Draw(t, "value"))
	}
	return Int128{rapid.Int64Range(-1<<62, 1<<62).Draw(t, "hi"), rapid.Uint64().Draw(t, "lo")}
}

func drawVector(t *rapid.T, typ Type, rows int) *Vector {
	v := New(typ)
	for range rows {
		switch {
		case rapid.IntRange(0, 9).Draw(t, "null") == 5:
			v.AppendNull()
		case typ.Kind == KindDecimal:
			v.AppendDecimal(drawInt128(t))
		case typ.Kind == KindDouble:
			v.AppendFloat(rapid.Float64().Draw(t, "float"))
		case typ.Kind == KindString:
			v.AppendString(rapid.StringN(0, 20, -1).Draw(t, "text"))
		case typ.Kind == KindList:
			start := v.Elems.Len()
			v.Elems.Append(drawVector(t, *typ.Elem, rapid.IntRange(0, 3).Draw(t, "elements")), nil)
			v.EndValue(start)
		default:
			v.AppendInt(rapid.Int64().Draw(t, "int"))
		}
	}
	return v
}

// Frames are decoded onto one batch, as a shuffle's are, so narrow meets wide, and coded meets plain.
func TestFramesKeepRowsAndHashes(t *testing.T) {
	types := []Type{Int64, Decimal(38, 2), Double, String, List(List(String))}
	dict := New(String)
	dict.AppendString("")
	dict.AppendString("an entry longer than a word")
	rapid.Check(t, func(t *rapid.T) {
		got, want := NewBatch(types), NewBatch(types)
		for range rapid.IntRange(1, 3).Draw(t, "frames") {
			b := &Batch{Len: rapid.IntRange(1, 8).Draw(t, "rows")}
			for _, typ := range types {
				b.Columns = append(b.Columns, drawVector(t, typ, b.Len))
			}
			if rapid.Bool().Draw(t, "coded") {
				b.Columns[3].SetCodes(dict, rapid.SliceOfN(rapid.Int32Range(0, 1), b.Len, b.Len).Draw(t, "codes"))
			}
			rows := rapid.SliceOfN(rapid.Int32Range(0, int32(b.Len-1)), 1, 20).Draw(t, "selection")
			new(Decoder).Decode(got, new(Encoder).Encode(nil, b, rows), nil)
			want.Append(b, rows)
		}
		hashes := got.Hash(nil)
		for row := range want.Len {
			for c := range types {
				if Compare(got.Columns[c], row, want.Columns[c], row) != 0 {
					t.Fatalf("row %d of column %d has changed", row, c)
				}
			}
			alone := NewBatch(types)
			for c, column := range alone.Columns {
				column.AppendRow(want.Columns[c], row)
			}
			if alone.Len = 1; alone.Hash(nil)[0] != hashes[row] {
				t.Fatalf("the hash of row %d depends on its batch", row)
			}
		}
	})
}

func TestInt128AgreesWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, y := drawInt128(t), drawInt128(t)
		check := func(op string, got Int128, ok bool, want *big.Int) {
			if fits := want.BitLen() < 128; fits && (!ok || got.Big().Cmp(want) != 0) || want.BitLen() > 128 && ok {
				t.Fatalf("%v %s %v is %v (%v), want %v", x.Big(), op, y.Big(), got.Big(), ok, want)
			}
		}
		sum, ok := x.Add(y)
		check("+", sum, ok, new(big.Int).Add(x.Big(), y.Big()))
		product, ok := x.Mul(y)
		check("*", product, ok, new(big.Int).Mul(x.Big(), y.Big()))
		if y != (Int128{}) {
			want, _ := new(big.Int).SetString(new(big.Rat).SetFrac(x.Big(), y.Big()).FloatString(0), 10)
			check("/", x.DivRound(y), true, want)
		}
	})
}
