package vector

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestTextRoundTrip(t *testing.T) {
	const refused = "refused"
	for _, c := range [][3]string{
		{"int", " +007 ", "7"}, {"int", "2147483648", refused}, {"int", "-2147483648", "-2147483648"}, {"int", "1.5", refused},
		{"tinyint", "128", refused}, {"bigint", "-9223372036854775808", "-9223372036854775808"}, {"int", "", refused},
		{"bigint", "9223372036854775808", refused}, {"boolean", "TRUE", "true"}, {"boolean", "2", refused},
		{"double", "1", "1.0"}, {"double", "1e7", "1.0E7"}, {"double", "0.0001", "1.0E-4"}, {"double", "-0", "-0.0"},
		{"double", "-inf", "-Infinity"}, {"double", ".", refused}, {"double", "0x1p3", refused}, {"double", "1e999", refused},
		{"decimal(5,2)", "1.005", "1.01"}, {"decimal(5,2)", "-.05", "-0.05"}, {"decimal(5,2)", "999.995", refused},
		{"decimal(5,2)", "12e-1", "1.20"}, {"decimal(5,2)", "5e-3", "0.01"}, {"decimal(5,2)", "e1", refused},
		{"decimal(38,1)", "1234567890123456789012345678901234567.85", "1234567890123456789012345678901234567.9"},
		{"date", "2024-2-29", "2024-02-29"}, {"date", "2023-02-29", refused}, {"date", "1969-12-31 23:00", "1969-12-31"},
		{"timestamp", "2024-01-02T03:04:05.120+01:00", "2024-01-02 02:04:05.12"}, {"timestamp", "2024-01-02 25:00", refused},
		{"timestamp", "2024-01-02 03:04:05.123456789Z", "2024-01-02 03:04:05.123456"},
	} {
		kind, err := ParseType(c[0])
		if err != nil {
			t.Fatal(err)
		}
		v, got := New(kind), refused
		v.AppendNull()
		if v.AppendParsed([]byte(c[1])) {
			got = string(v.AppendText(nil, 1))
		}
		if got != c[2] || v.Len() != len(v.Nulls) || v.Len() != 1+Bit(got != refused) {
			t.Errorf("%s %q = %s in %d rows, want %s", c[0], c[1], got, v.Len(), c[2])
		}
	}
}

func TestParseAgreesWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`-?[0-9]{0,9}[.:/é]?[0-9]{0,9}\.?`), 50, 50).Draw(t, "texts") {
			texts, ints, floats := New(String), New(Int64), New(Double)
			texts.AppendString(text)
			texts.Bytes = append(texts.Bytes, "12345678"...)
			if want, err := strconv.ParseInt(text, 10, 64); (ints.Parse(texts) < 0) != (err == nil) || err == nil && ints.Ints[0] != want {
				t.Fatalf("bigint %q = %d", text, ints.Ints[0])
			}
			want, err := strconv.ParseFloat(text, 64)
			if (floats.Parse(texts) < 0) != (err == nil) || err == nil && math.Float64bits(floats.Floats[0]) != math.Float64bits(want) {
				t.Fatalf("double %q = %v", text, floats.Floats[0])
			}
		}
	})
}

func TestParseSchema(t *testing.T) {
	schema, err := ParseSchema("id LONG, `unit price` decimal(10, 2),tags: array<decimal(3,1)>")
	if want := "id bigint, unit price decimal(10,2), tags array<decimal(3,1)>"; err != nil || schema.String() != want {
		t.Errorf("got %v, %v", schema, err)
	}
	for _, bad := range []string{"", "id", "id int, ID int", "id number", "x decimal(39,0)"} {
		if _, err := ParseSchema(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

// FuzzParsers passes if nothing panics, and whatever is read prints as text that reads as the same.
func FuzzParsers(f *testing.F) {
	for _, text := range []string{"-12.50e1", "2024-02-29T03:04:05.678+01:00", "true", "NaN", "12345678", "a int, `b c` array<decimal(3,1)>"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if schema, err := ParseSchema(text); err == nil {
			if again, err := ParseType(schema[0].Type.String()); err != nil || !again.Equal(schema[0].Type) {
				t.Errorf("the type %v reads as %v (%v)", schema[0].Type, again, err)
			}
		}
		texts := New(String)
		texts.AppendString(text)
		texts.Bytes = append(texts.Bytes, "12345678"...)
		for _, typ := range []Type{Bool, Int8, Int32, Int64, Double, Decimal(5, 2), Decimal(38, 10), Date, Timestamp} {
			one, batch := New(typ), New(typ)
			ok := one.AppendParsed([]byte(text))
			if ok != (batch.Parse(texts) < 0) || ok && Compare(one, 0, batch, 0) != 0 {
				t.Fatalf("as a %v, %q reads differently alone and in a batch", typ, text)
			}
			// An offset can take a timestamp out of the years that have four digits.
			if ok && one.AppendParsed(one.AppendText(nil, 0)) && Compare(one, 0, one, 1) != 0 || ok && one.Len() == 1 && typ.Kind != KindTimestamp {
				t.Errorf("the %v %q prints as %q, which isn't the same", typ, text, one.AppendText(nil, 0))
			}
		}
	})
}
