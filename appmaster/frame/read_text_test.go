package frame_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/formattest"
	"github.com/bobbin/bobbin/appmaster/internal/frametest"
)

// The tests here are of text files as people and their tools write them.

// inAnyPieces runs a test with whole files, and with files cut into pieces of a size.
func inAnyPieces(t *testing.T, size int, test func(s *frame.Session)) {
	t.Helper()
	for _, size := range []int{1 << 27, size} {
		s, _ := frametest.Start(t, fmt.Sprint("sql.files.maxPartitionBytes=", size))
		test(s)
	}
}

// D8.
func TestARowOfTotals(t *testing.T) {
	inAnyPieces(t, 9, func(s *frame.Session) {
		for _, c := range []struct{ table, last string }{
			{"region,amount\nnorth,2\nsouth,4\n", "Total,6\n"},
			{"region,amount\r\nnorth,2\r\nsouth,-4\r\n", "\"Grand total:\",-2\r\n,\r\n\r\n"},
			{"region;amount\nnorth;1000,1\nsouth;0,22\n", "Summe;1.000,3"},
			{"region,amount\nnorth,2\nsouth,4\n", ",6\n"},
			{"id,amount\n7,2\n8,4\n", "Together,6\n"},
			{"region,amount\nnorth,12.31\nsouth,4.5\neast,7.07\n", "Everywhere,23.88\n"},
			{"region,amount,rate\nnorth,5,1.5\nsouth,7,2.5\n", "Total,12,2.0\n"},
			{"region,share\nnorth,0.33\nsouth,0.33\neast,0.33\n", "Total,1.00\n"},
			{"region,note,amount,rate\nnorth,a,2,0.5\nsouth,b,4,0.7\n", "Total,,6,0.6\n"},
		} {
			dir, rows := formattest.Files(t, "in.csv", c.table+c.last), strings.Count(c.table, "\n")
			frametest.WantFailure(t, s.ReadCSV(dir, frame.Header), fmt.Sprintf("in.csv, line %d:", rows+1), "frame.SkipTotals", "frame.KeepTotals")
			clean := s.ReadCSV(formattest.Files(t, "in.csv", c.table), frame.Header, frame.InferSchema)
			frametest.WantInOrder(t, s.ReadCSV(dir, frame.Header, frame.InferSchema, frame.SkipTotals), frametest.Lines(t, clean)...)
			frametest.WantRows(t, s.ReadCSV(dir, frame.Header, frame.KeepTotals).Agg(frame.Count("*")), fmt.Sprint(rows))
		}
		for name, data := range map[string]string{
			"a company.csv":  "id,name,amount\n1,Shell,2\n2,BP,4\n3,Total,7\n",
			"by chance.csv":  "id,name,amount\n1,a,10\n2,b,20\n3,c,30\n",
			"not last.csv":   "name,amount\na,2\nTotal,2\nb,1\n",
			"part-00000.csv": "name,amount\na,2\nb,4\nTotal,6\n",
		} {
			frametest.WantRows(t, s.ReadCSV(formattest.Files(t, name, data), frame.Header).Agg(frame.Count("*")), "3")
		}
	})
}

// D8.
func TestARowOfTotalsBelowManyRows(t *testing.T) {
	inAnyPieces(t, 300_000, func(s *frame.Session) {
		table := "region,amount\n" + strings.Repeat("north,0.1\n", 100_000)
		frametest.WantFailure(t, s.ReadCSV(formattest.Files(t, "in.csv", table+"Total,10000\n"), frame.Header), "line 100002:", "frame.SkipTotals")
		frametest.WantRows(t, s.ReadCSV(formattest.Files(t, "in.csv", table+"Total,9999\n"), frame.Header).Agg(frame.Count("*")), "100001")
	})
}

// D8.
func TestARepeatedHeader(t *testing.T) {
	inAnyPieces(t, 7, func(s *frame.Session) {
		for _, again := range []string{"id,amount\n", "\ufeffid,amount\r\n", "\"ID\",\"Amount\"\n"} {
			dir := formattest.Files(t, "in.csv", "id,amount\n1,2\n"+again+"3,4\n")
			frametest.WantFailure(t, s.ReadCSV(dir, frame.Header), "in.csv, line 3:", "frame.SkipRepeatedHeaders", "frame.KeepRepeatedHeaders")
			frametest.WantRows(t, s.ReadCSV(dir, frame.Header, frame.InferSchema, frame.SkipRepeatedHeaders).Agg(frame.Sum("amount"), frame.Count("*")), "6 2")
			frametest.WantRows(t, s.ReadCSV(dir, frame.Header, frame.KeepRepeatedHeaders).Agg(frame.Count("*")), "3")
		}
	})
}

// D8.
func TestLineEndingsWithinQuotesAreKept(t *testing.T) {
	inAnyPieces(t, 5, func(s *frame.Session) {
		frametest.WantInOrder(t, s.ReadCSV(formattest.Files(t, "in.csv", "a,b\r\n\"x\r\ny\",\"p\nq\rr\"\r\n"), frame.Header), "x\r\ny p\nq\rr")
	})
}

// D20.
func TestHadoopsCodecs(t *testing.T) {
	inAnyPieces(t, 16, func(s *frame.Session) {
		for _, extension := range []string{"bz2", "deflate", "gz", "lz4", "snappy"} {
			path := "testdata/files/orders.csv." + extension
			frametest.WantInOrder(t, s.ReadCSV(path, frame.Header, frame.InferSchema), "1 2", "3 4")
			data, err := os.ReadFile(path)
			must(t, err)
			frametest.WantFailure(t, s.ReadText(formattest.Files(t, "cut."+extension, string(data[:len(data)-5]))), "cut."+extension)
			if extension == "bz2" || extension == "gz" { // which start with a mark, and can be joined
				frametest.WantInOrder(t, s.ReadText(formattest.Files(t, "unnamed", string(data)+string(data))), "id,amount", "1,2", "3,4", "id,amount", "1,2", "3,4")
			}
		}
	})
}

// D20.
func TestJSONThatIsNotOneObjectALine(t *testing.T) {
	inAnyPieces(t, 40_000, func(s *frame.Session) {
		const compact, pretty = `{"id":1,"o":{"s":"}{"}}`, "{\r\n  \"id\": 1,\r\n  \"o\": {\r\n    \"s\": \"}{\"\r\n  }\r\n}"
		for _, n := range []int{1, 20_000} {
			for _, content := range []string{
				"[" + strings.Repeat(compact+",", n) + compact + "]",
				"\ufeff[\n" + strings.Repeat(pretty+",\n", n) + pretty + "\n]\n",
				strings.Repeat(pretty+"\n", n+1),
				strings.Repeat(compact, n+1),
				strings.Repeat(compact+"\n", n-1) + compact + compact,
				strings.Repeat("["+compact+"]\n", n+1),
			} {
				df := s.ReadJSON(formattest.Files(t, "in.json", content), frame.MaxRecordBytes(100_000))
				frametest.WantRows(t, df.GroupBy("id", "o.s").Count(), fmt.Sprint("1 }{ ", n+1))
			}
		}
		late := formattest.Files(t, "in.json", strings.Repeat(compact+"\n", 5000)+pretty)
		frametest.WantFailure(t, s.ReadJSON(late), "line 5001:", "frame.MultiLine")
		frametest.WantRows(t, s.ReadJSON(late, frame.MultiLine).Agg(frame.Sum("id")), "5001")
	})
}

// D20.
func TestBackslashesInCSV(t *testing.T) {
	inAnyPieces(t, 11, func(s *frame.Session) {
		const bySpark = "part-00000-2437dd7c-2845-49a9-bd9d-ce17eb70be3c-c000.csv"
		for _, c := range []struct{ name, field, want string }{
			{"in.csv", `"she said \"yes\", twice"`, `she said "yes", twice`},
			{"in.csv", `"5\""`, `5"`},
			{"in.csv", `"C:\dir\"`, `C:\dir\`},
			{"in.csv", `"{""a"":""x\""y""}"`, `{"a":"x\"y"}`},
			{"in.csv", `"\\host, share"`, `\\host, share`},
			{bySpark, `"\\host, share"`, `\host, share`},
			{bySpark, `"""\\host"""`, `"\\host"`},
		} {
			frametest.WantInOrder(t, s.ReadCSV(formattest.Files(t, c.name, "1,"+c.field+"\n2,plain\n")), "1 "+c.want, "2 plain")
		}
	})
	s, _ := frametest.Start(t)
	late := formattest.Files(t, "in.csv", strings.Repeat("1,plain\n", 50_000)+`2,"a \"b\""`)
	frametest.WantFailure(t, s.ReadCSV(late), "line 50001:", "frame.Escape")
	frametest.WantRows(t, s.ReadCSV(late, frame.Escape('\\')).Agg(frame.Min("_c1")), `a "b"`)
}

func TestReadText(t *testing.T) {
	inAnyPieces(t, 3, func(s *frame.Session) {
		for _, content := range []string{"a,\"\n\nb c\nd", "\ufeffa,\"\r\n\r\nb c\r\nd\r\n", "a,\"\r\rb c\r\nd\r", "a,\"\n\r\nb c\rd\n"} {
			frametest.WantInOrder(t, s.ReadText(formattest.Files(t, "in.txt", content)), `a,"`, "", "b c", "d")
		}
		dir := formattest.Files(t, "k=1/a.txt", "x\r\ny", "k=2/b.txt", "z")
		wantSchema(t, s.ReadText(dir), "value string, k int")
		frametest.WantRows(t, s.ReadText(dir, frame.WholeText), "x\r\ny 1", "z 2")
		latin := formattest.Files(t, "in.txt", "ok\ncaf\xe9\n")
		frametest.WantFailure(t, s.ReadText(latin), "line 2:", "frame.Encoding")
		frametest.WantInOrder(t, s.ReadText(latin, frame.Encoding("windows-1252")), "ok", "café")
	})
}

func TestALogThatStartsWithAProgressBar(t *testing.T) {
	s, _ := frametest.Start(t)
	dir := formattest.Files(t, "in.log", "50%\r100%\n"+strings.Repeat("done\n", 100_000))
	frametest.WantRows(t, s.ReadText(dir, frame.MaxRecordBytes(100)).GroupBy("value").Count(), "50% 1", "100% 1", "done 100000")
}

func TestNotesBelowARowOfTotals(t *testing.T) {
	s, _ := frametest.Start(t)
	dir := formattest.Files(t, "in.csv", "region,amount\nnorth,2\nsouth,4\nTotal,6\n,\nExported by the shop,\n")
	frametest.WantFailure(t, s.ReadCSV(dir, frame.Header), "line 4:", "frame.SkipTotals")
	frametest.WantRows(t, s.ReadCSV(dir, frame.Header, frame.SkipTotals), "north 2", "south 4")
}
