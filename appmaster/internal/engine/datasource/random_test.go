package datasource_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var firstSeed = flag.Int("seed", 0, "of the first random trial")

// maker makes random trials, of pieces that are likely to matter.
type maker struct {
	*rand.Rand
	strings.Builder
	finite bool
}

func (m *maker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// join joins up to most results of f.
func (m *maker) join(least, most int, sep string, f func() string) string {
	parts := make([]string, least+m.IntN(most-least+1))
	for i := range parts {
		parts[i] = f()
	}
	return strings.Join(parts, sep)
}

// option gives an option to one trial in four.
func (m *maker) option(name string, values ...string) (value string) {
	if m.IntN(4) == 0 {
		value = m.pick(values...)
		fmt.Fprintf(m, "option %s %q\n", name, value)
	}
	return value
}

func (m *maker) file(content string) { fmt.Fprintf(m, "file in %q\n", content) }

func (m *maker) csvOptions() (sep string) {
	sep = m.option("sep", ";", "||", "\t", "§", "::")
	m.option("escape", `"`, `"`, "'")
	m.option("nullValue", "NA", "a")
	m.option("emptyValue", "E")
	m.option("comment", "#")
	m.option("ignoreLeadingWhiteSpace", "true", "false")
	m.option("ignoreTrailingWhiteSpace", "true", "false")
	if sep == "" {
		return ","
	}
	return sep
}

func (m *maker) csvText() string {
	sep, end := m.csvOptions(), m.pick("\n", "\n", "\r\n", "\r")
	m.option("multiLine", "true")
	m.option("lineSep", end)
	m.option("unescapedQuoteHandling", "STOP_AT_CLOSING_QUOTE")
	m.option("mode", "DROPMALFORMED")
	escape, selection := `\`, "\nselect a c\n"
	if sep == "||" || sep == "::" { // With these Spark has faults that we don't follow; see docs/files.md.
		escape, selection = "b", "\n"
	}
	m.WriteString("schema a string, b string, c string" + m.pick("\n", "\n", ", _corrupt_record string\n", selection))
	m.file(m.join(40, 40, end, func() string {
		return m.join(0, 9, "", func() string { return m.pick("a", "b", "NA", sep, sep, sep, `"`, `"`, `""`, escape, " ", "#", "'") })
	}))
	return "csv"
}

var (
	numbers = strings.Fields(`0 1 -1 +1 007 127 128 255 32768 3000000000 -9223372036854775808 9223372036854775808 1. .5 1.50 -0 -0.0 1e3 1E0 1.5e1 1e-2 1e400
		1d 2F 0x1p3 0x10 1_0 NaN nan Inf -Inf inf Infinity -Infinity +Infinity 123456789012345678901234567890123456789 99.995 ١٢ - . e`)
	times = strings.Fields(`2024-01-02 2024-1-2 2024-02-30 2024-01 2024 2024-01-02T03:04:05 2024-01-02~03:04 2024-01-02T03:04:05.123456789Z 2024-01-02T03:04:05+01:00
		2024-01-02T03:04:05GMT+01:00 2024-01-02~03:04:05~PST 02/01/2024 2024-01-02T 2024-01-02x 0001-01-01 +12345-01-02 20240102`)
	others = strings.Fields(`true FALSE t yes x ~ ~1 1~ ~true 1,000 AQID`)
	types  = []string{"boolean", "tinyint", "int", "bigint", "float", "double", "decimal(4,2)", "decimal(38,10)", "date", "timestamp", "timestamp_ntz", "string"}
)

func (m *maker) scalar(kinds ...[]string) string {
	return strings.ReplaceAll(m.pick(kinds[m.IntN(len(kinds))]...), "~", " ")
}

func (m *maker) timeOptions() {
	m.option("dateFormat", "dd/MM/yyyy", "yyyyMMdd")
	m.option("timestampFormat", "yyyy-MM-dd HH:mm", "dd/MM/yyyy")
	m.option("timeZone", "Asia/Kolkata")
}

func (m *maker) schemaOfAllTypes() {
	var columns []string
	for i, t := range types {
		columns = append(columns, fmt.Sprint("c", i, " ", t))
	}
	m.WriteString("schema " + strings.Join(columns, ", ") + m.pick("\n", ", _corrupt_record string\n"))
}

func (m *maker) csvValues() string {
	m.timeOptions()
	m.option("nanValue", "nan")
	m.WriteString("option sep |\n")
	m.schemaOfAllTypes()
	m.file(m.join(60, 60, "\n", func() string {
		return strings.Repeat(m.scalar(numbers, times, others)+"|", len(types)-1) + "x"
	}))
	return "csv"
}

func (m *maker) csvInference() string {
	m.timeOptions()
	m.option("preferDate", "false")
	m.WriteString("option sep |\noption inferSchema true\n")
	rows := make([][]string, 1+m.IntN(3))
	for range 60 {
		kinds := [][][]string{{numbers}, {numbers}, {times}, {numbers, times, others, {""}}}[m.IntN(4)]
		for i := range rows {
			rows[i] = append(rows[i], m.scalar(kinds...))
		}
	}
	text := ""
	for _, row := range rows {
		text += strings.Join(row, "|") + "\n"
	}
	m.file(text)
	return "csv"
}

func (m *maker) json(depth int) string {
	switch m.IntN(3 + 3*min(depth, 1)) {
	case 0:
		if !m.finite && m.IntN(8) == 0 {
			return m.pick("NaN", "-INF", "1e2", "None", `"\q"`)
		}
		return m.pick("1", "-0", "300", "1.50", "9223372036854775808", "null", "true", "1", "2", "null", "01")
	case 1, 2:
		return m.pick(`""`, `"x"`, `'y"'`, `"1"`, `"é\u00e9\n😀"`, `"2024-01-02"`, `"1.5"`, `"NaN"`, "1", "null")
	case 3:
		return "[" + m.join(0, 3, m.pick(",", ", "), func() string { return m.json(depth - 1) }) + "]"
	}
	return m.object(depth)
}

func (m *maker) object(depth int) string {
	var members []string
	for _, i := range m.Perm(4)[:m.IntN(4)] {
		members = append(members, strings.ReplaceAll(m.pick(`"k"`, `"k"`, `"k"`, `"k" `, `'k'`), "k", "abcd"[i:i+1])+":"+m.json(depth-1))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (m *maker) jsonType(depth int) string {
	switch m.IntN(2 + 3*min(depth, 1)) {
	case 0:
		return m.pick(types...)
	case 1:
		return m.pick("string", "int", "double")
	case 2:
		return m.pick("array<", "map<string,") + m.jsonType(depth-1) + ">"
	}
	return "struct<a:" + m.jsonType(depth-1) + ",b:" + m.jsonType(depth-1) + ">"
}

func (m *maker) jsonLines(most int) string {
	m.option("allowNumericLeadingZeros", "true")
	m.option("mode", "DROPMALFORMED")
	m.option("encoding", "UTF-8")
	m.file(m.join(most/4, most, m.pick("\n", "\r\n"), func() string {
		switch line := m.object(3); m.IntN(12) {
		case 0:
			return line[:m.IntN(len(line))]
		case 1:
			return m.json(3)
		case 2:
			return m.pick("[", " [") + line + "," + m.object(2) + "]"
		default:
			return line + m.pick("", "", "", " ", ",", "{}")
		}
	}))
	return "json"
}

func (m *maker) jsonValues() string {
	fmt.Fprintf(m, "schema a %s, b %s, c %s%s\n", m.jsonType(2), m.jsonType(2), m.jsonType(1), m.pick("", ", _corrupt_record string"))
	return m.jsonLines(60)
}

func (m *maker) jsonInference() string {
	m.option("primitivesAsString", "true")
	if m.option("prefersDecimal", "true") != "" {
		m.finite = true // Spark's inference then fails on NaN and 1e2.
	}
	m.option("dropFieldIfAllNull", "true")
	m.option("inferTimestamp", "true")
	return m.jsonLines(5)
}

func (m *maker) csvWrite() string {
	m.WriteString("schema a string, b string\n")
	text := func() string {
		return m.join(0, 4, "", func() string {
			return m.pick("a", "NA", ",", ";", "|", `\"`, `\\`, " ", `\n`, `\r`, `\t`, "#", "'", "é")
		})
	}
	m.file(m.join(40, 40, "\n", func() string {
		return fmt.Sprintf(`{"%s":"%s","%s":"%s"}`, m.pick("a", "a", "x"), text(), m.pick("b", "b", "y"), text())
	}))
	m.WriteString("write csv\n")
	m.csvOptions()
	m.option("quoteAll", "true")
	m.option("escapeQuotes", "false")
	m.option("header", "true")
	m.option("lineSep", "\r\n", "|")
	return "json"
}

func (m *maker) valuesWrite() string {
	m.WriteString("option sep |\n")
	m.schemaOfAllTypes()
	m.file(m.join(40, 40, "\n", func() string {
		return strings.Repeat(m.scalar(numbers, times, []string{"1e-7", "0", "-1.25e-8", "true"})+"|", len(types)-1) + "x"
	}))
	m.WriteString("write " + m.pick("csv", "json") + "\n")
	m.timeOptions()
	m.option("ignoreNullFields", "false")
	return "csv"
}

func eachRandomTrial(t *testing.T, n int, check func(t *testing.T, c trial) (got, want string)) {
	for name, build := range map[string]func(*maker) string{
		"csvText": (*maker).csvText, "csvValues": (*maker).csvValues, "csvInference": (*maker).csvInference, "jsonValues": (*maker).jsonValues,
		"jsonInference": (*maker).jsonInference, "csvWrite": (*maker).csvWrite, "valuesWrite": (*maker).valuesWrite,
	} {
		for seed := *firstSeed; seed < *firstSeed+n; seed++ {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				m := &maker{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
				name := build(m)
				if got, want := check(t, newTrial(t, name, m.String())); got != want {
					t.Errorf("%s\n%sgives\n%swant\n%s", name, m, got, want)
				}
			})
		}
	}
}

// Small pieces take the fast way wherever a line allows it, and large ones hardly ever.
func TestRandomFilesReadAlikeInPieces(t *testing.T) {
	eachRandomTrial(t, 10, func(t *testing.T, c trial) (string, string) {
		got, _ := c.ours(t, 30)
		want, _ := c.ours(t, 1<<20)
		return got, want
	})
}

func TestRandomFilesAgreeWithSpark(t *testing.T) {
	spark := startSpark(t)
	eachRandomTrial(t, *sparkCases, func(t *testing.T, c trial) (string, string) {
		got, _ := c.ours(t, 1<<20)
		if got == "unsupported\n" {
			t.Skip()
		}
		want := spark(t, c)
		if want == "error\n" && c.Read.Options["ignoreTrailingWhiteSpace"] == "true" {
			t.Skip("Spark's parser can fail when it trims a blank first field")
		}
		return got, want
	})
}
