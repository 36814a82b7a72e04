package function_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/timepattern"
)

var timeSeeds = flag.Int("time-seeds", 4, "how many random date patterns to compare with Spark in each zone")

var (
	patternPieces = strings.Split("y|yy|yyy|yyyy|yyyy|yyyyy|G|GGGG|M|MM|MM|MMM|MMMM|L|LLL|d|dd|dd|D|DD|DDD|H|HH|HH|k|kk|K|h|hh|a|m|mm|mm|s|ss|ss|"+
		"S|SSS|SSSSSS|SSSSSSSSS|X|XX|XXX|XXXXX|x|xxx|xxxx|Z|ZZZZ|ZZZZZ|O|OOOO|VV|z|zzzz|[|[ss]|[.SSS]|[XXX]|'T'|''|'o''c'|é", "|")
	// rarePieces can only be written, or are refused.
	rarePieces = strings.Split("E|EEEE|F|Q|QQQ|qqqq|]|'|ddd|MMMMM|aa|V|OO|Y|u|n|b|{|yyyyyyy", "|")
	// spellings are what a cast may take, if not once they are spoilt.
	spellings = []string{
		"2024-03-10 02:30:15.1234567 America/Los_Angeles", "2021-11-7T1:30:00", " -0044-3-15 12:00:00+1:30", "+12345-12-31 23:59:59.Z", "2024-02",
		"1883-11-18 12:03:00 PST", "1999-12-31 23:59:59 GMT-0800", "2024-02-29T", "-12 03:04:05.678", "INTERVAL -'1 2:3:4' DAY TO SECOND", "+10-11",
	}
)

func pick[T any](random *rand.Rand, all []T) T { return all[random.IntN(len(all))] }

func quoted(text string) string { return `"` + text + `"` }

// spoilt has a text as it is, in capitals, and with a few small changes.
func spoilt(random *rand.Rand, text string) []string {
	texts := []string{quoted(text), quoted(strings.ToUpper(text))}
	for range 6 {
		runes := []rune(text)
		at := random.IntN(len(runes) + 1)
		changed := string(runes[:at]) + pick(random, []string{"", "", "0", "1", "2", "6", " ", "-", "+", ":"}) + string(runes[min(at+random.IntN(2), len(runes)):])
		texts = append(texts, quoted(changed))
	}
	return texts
}

func randomTimeLines(random *rand.Rand, zone string) []string {
	var pattern string
	for range 1 + random.IntN(6) {
		pieces := patternPieces
		if random.IntN(15) == 0 {
			pieces = rarePieces
		}
		pattern += pick(random, pieces) + pick(random, []string{"", " ", " ", "-", ":"})
	}
	location, _ := vector.LoadZone(zone)
	formatter, err := timepattern.NewFormatter(pattern, vector.Timestamp, location)
	var instants, texts []string
	for _, years := range []int64{1, 50, 12_000} {
		instant := 1.6e15 + random.Int64N(2*years*32e12) - years*32e12
		if instants = append(instants, fmt.Sprint(instant)); err == nil {
			texts = append(texts, spoilt(random, string(formatter.Append(nil, instant)))...)
		}
	}
	casts := "struct(try_cast(t as date), try_cast(t as timestamp), try_cast(t as timestamp_ntz), try_cast(t as interval day to second), try_cast(t as interval year to month))"
	return []string{
		fmt.Sprintf("transform(array(%s), t -> date_format(timestamp_micros(t), %s))", strings.Join(instants, ", "), quoted(pattern)),
		fmt.Sprintf("transform(array(%s), t -> unix_micros(try_to_timestamp(t, %s)))", strings.Join(append(texts, "''"), ", "), quoted(pattern)),
		fmt.Sprintf("transform(array(%s), t -> %s)", strings.Join(spoilt(random, pick(random, spellings)), ", "), casts),
	}
}

func TestRandomPatternsAndSpellingsAgreeWithSpark(t *testing.T) {
	var lines []string
	for z, zone := range []string{"UTC", "America/Los_Angeles", "Asia/Kolkata", "GMT-3:30"} {
		lines = append(lines, "set true "+zone)
		for seed := range *timeSeeds {
			lines = append(lines, randomTimeLines(rand.New(rand.NewPCG(uint64(seed), uint64(z))), zone)...)
		}
	}
	want := answeredBySpark(t, lines)
	compareLines(t, answered(t, sessions{}, lines), want[:len(lines)])
}
