package expr

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	text := vector.String
	registerPreparedIn("date_format", function{bind: takes(text, vector.Timestamp, text), total: true}, 1, dateFormat)
	for _, name := range []string{"to_timestamp", "to_date"} { // ToDate casts the result; the name is for its errors
		registerPreparedIn(name, function{bind: takes(vector.Timestamp, text, text)}, 1, toTimestamp(func(_, in *vector.Vector, i int) error {
			return fmt.Errorf("%s doesn't fit the pattern (CANNOT_PARSE_TIMESTAMP); TryToTimestamp makes such values null", describe(in, i))
		}))
	}
	registerPreparedIn("try_to_timestamp", function{bind: takes(vector.Timestamp, text, text), total: true}, 1, toTimestamp(makeNull))
}

// goLayouts translates the fields of Spark's datetime patterns.
var goLayouts = map[string]string{
	"yyyy": "2006", "y": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2", "DDD": "002",
	"EEEE": "Monday", "EEE": "Mon", "E": "Mon", "HH": "15", "H": "15", "hh": "03", "h": "3", "mm": "04", "m": "4", "ss": "05", "s": "5", "a": "PM",
	".S": ".0", ".SS": ".00", ".SSS": ".000", ".SSSSSS": ".000000", "XXX": "Z07:00", "XX": "Z0700", "X": "Z07", "xxx": "-07:00", "Z": "-0700",
}

var patternToken = regexp.MustCompile(`(?s)'[^']*'|\.S+|y+|M+|d+|D+|E+|H+|h+|m+|s+|X+|x+|.`)

// patternPart is a field, as a Go layout, or else literal text.
type patternPart struct{ field, layout, literal string }

func parsePattern(pattern string) (parts []patternPart, err error) {
	for _, token := range patternToken.FindAllString(pattern, -1) {
		layout, ok := goLayouts[token]
		switch c := token[len(token)-1] | 0x20; {
		case ok:
			parts = append(parts, patternPart{field: token, layout: layout})
		case c >= 'a' && c <= 'z' || token == "'":
			return nil, fmt.Errorf("%q is not a field of a date pattern; write it like yyyy-MM-dd HH:mm:ss.SSS, with other letters in 'quotes'", token)
		default:
			parts = append(parts, patternPart{literal: cmp.Or(strings.Trim(token, "'"), "'")})
		}
	}
	if !slices.ContainsFunc(parts, func(part patternPart) bool { return part.field != "" }) {
		return nil, fmt.Errorf("the date pattern %q has no fields; write it like yyyy-MM-dd HH:mm:ss, not as a Go layout", pattern)
	}
	return parts, nil
}

func dateFormat(m Mode, pattern string) (Kernel, error) {
	zone := m.Location()
	parts, err := parsePattern(pattern)
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		t := time.UnixMicro(args[0].Ints[i]).In(zone)
		for _, part := range parts {
			if part.field == "H" && t.Hour() < 10 {
				dst = append(dst, byte('0'+t.Hour()))
			} else {
				dst = t.AppendFormat(append(dst, part.literal...), part.layout)
			}
		}
		return dst
	}), err
}

func toTimestamp(refuse refusal) func(Mode, string) (Kernel, error) {
	return func(m Mode, pattern string) (Kernel, error) {
		if m.Legacy {
			return timeParser(pattern, m.Location(), makeNull)
		}
		return timeParser(pattern, m.Location(), refuse)
	}
}

func timeParser(pattern string, zone *time.Location, refuse refusal) (Kernel, error) {
	parts, err := parsePattern(pattern)
	layout, century, hasYear := "", false, false
	for _, part := range parts {
		if strings.ContainsAny(part.literal, "0123456789") {
			return nil, fmt.Errorf("a pattern to read dates by can't have the digits %q; cut them off the text first", part.literal)
		}
		if strings.ContainsAny(part.field, "XxZ") {
			zone = time.UTC // the text has its own offset
		}
		if strings.HasPrefix(part.field, ".S") {
			part.layout = ".9" // any number of digits
		}
		layout, century, hasYear = layout+part.literal+part.layout, century || part.field == "yy", hasYear || strings.HasPrefix(part.field, "y")
	}
	// Go reads "_2" as a padded day, so underscores are read as dashes, in the text too.
	layout, settleHour := strings.ReplaceAll(layout, "_", "-"), hourSettler(parts)
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		t, err := time.Parse(layout, strings.ReplaceAll(args[0].StringAt(i), "_", "-"))
		t, ok := settleHour(t, args[0].StringAt(i))
		switch {
		case err != nil || !ok:
			return refuse(out, args[0], i)
		case !hasYear:
			t = t.AddDate(1970, 0, 0)
		case century && t.Year() < 2000:
			t = t.AddDate(100, 0, 0)
		}
		out.Ints[i] = vector.FromClock(t.UnixMicro(), zone)
		return nil
	}), err
}

// hourSettler reads the hour as Spark does where Go is laxer: on a 12-hour clock there is no 0, 12 with no AM or PM is
// midnight, and an hour of the day must agree with AM or PM. t is what Go made of text.
func hourSettler(parts []patternPart) func(t time.Time, text string) (_ time.Time, ok bool) {
	at := slices.IndexFunc(parts, func(part patternPart) bool { return part.field != "" && part.field[0]|0x20 == 'h' })
	half := slices.ContainsFunc(parts, func(part patternPart) bool { return part.field == "a" })
	ofDay := at >= 0 && parts[at].field[0] == 'H'
	return func(t time.Time, text string) (time.Time, bool) {
		switch {
		case at < 0, ofDay && !half:
			return t, true
		case ofDay:
			return t, writtenNumber(parts[:at], text) == t.Hour() && (t.Hour() < 12 || !strings.Contains(text, "AM"))
		case !half:
			return t.Add(-time.Duration(t.Hour()/12*12) * time.Hour), t.Hour() != 0
		}
		return t, t.Hour()%12 != 0 || writtenNumber(parts[:at], text) == 12
	}
}

// writtenNumber returns the one or two digits that come after some parts of a text that fits them.
func writtenNumber(before []patternPart, text string) int {
	digits := func(most int) string {
		n := min(most, len(text)-len(strings.TrimLeft(text, "0123456789")))
		taken := text[:n]
		text = text[n:]
		return taken
	}
	for _, part := range before {
		switch {
		case part.field == "":
			text = text[min(len(part.literal), len(text)):]
		case part.layout[0] >= '0' && part.layout[0] <= '9':
			digits(max(2, len(part.layout)))
		default:
			text = strings.TrimLeftFunc(text, unicode.IsLetter)
		}
	}
	n, _ := strconv.Atoi(digits(2))
	return n
}
