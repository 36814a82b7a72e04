package javaregex

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

var patterns = flag.Int("patterns", 3000, "how many random patterns to compare with Java")

var pieces = strings.Fields(`a a b b A é É k 1 _ - . . ^ $ * + ? *? +? ?? *+ ++ {2} {1,2} {0,} { } ] [ ( ) | & \
	\w \W \d \s \S \h \v \R \b \B \A \z \Z \G \n \r \1 \2 \k<n> \x61 \u00e9 \0141 \cJ \Qa.\E \Q \E \. \y \p{L} \P{Lu} \pL \p{Lower} \p{Punct} \p{IsLatin}
	[ab] [^a] [a-c] [^\s] [a-z&&[^b]] [\w-] []a] [^]a] [[a][b]] [^a[b]] [[:alpha:]] [A-é] && (?i) (?iu) (?-i) (?m) (?s) (?d) (?x) (?U) #`)

var brackets = strings.Fields(`( ( ( (?: (?: (?= (?! (?<= (?<! (?> (?<n> (?i: [`)

func randomPattern(r *rand.Rand, depth int) (pattern string) {
	for range 1 + r.IntN(4) {
		switch opening := brackets[r.IntN(len(brackets))]; {
		case depth == 0 || r.IntN(4) > 0:
			pattern += pieces[r.IntN(len(pieces))]
		case opening == "[":
			pattern += opening + randomPattern(r, 0) + "]"
		default:
			pattern += opening + randomPattern(r, depth-1) + []string{")", ")", ")*", ")+", ")?", "|)", "|b)*?", "){2}"}[r.IntN(8)]
		}
	}
	return pattern
}

func randomText(r *rand.Rand) (text string) {
	alphabet := []rune("aaaabbbA1_ .-\n\n\ré\u0301É\u212a\u2028")
	alphabet = alphabet[:[]int{7, 13, len(alphabet)}[r.IntN(3)]]
	for range r.IntN(8) {
		text += string(alphabet[r.IntN(len(alphabet))])
	}
	return text
}

func TestMatchesAreJavas(t *testing.T) {
	if version, _ := exec.CommandContext(t.Context(), "javac", "-version").Output(); !strings.HasPrefix(string(version), "javac 17") {
		t.Skip("needs the JDK of Java 17")
	}
	var (
		input         strings.Builder
		cases, wanted []string
	)
	r := rand.New(rand.NewPCG(1, 2))
	for len(cases) < *patterns {
		pattern, texts, answer := randomPattern(r, 2), make([]string, 6), "error"
		re, err := Compile(pattern)
		if _, refused := errors.AsType[*ast.Unsupported](err); refused {
			continue
		} else if err == nil {
			answer = ""
		}
		if err == nil && slices.ContainsFunc(slices.Collect(maps.Keys(re.traits)), func(group int) bool { return re.CheckGroup(group) != nil }) {
			continue
		}
		fmt.Fprintf(&input, "%x", pattern)
		for i := range texts {
			texts[i] = randomText(r)
			if fmt.Fprintf(&input, " %x", texts[i]); err == nil {
				matches, _ := re.Find(texts[i], -1)
				for _, at := range matches {
					answer += fmt.Sprint(at, " ")
				}
				answer += ";"
			}
		}
		input.WriteByte('\n')
		cases, wanted = append(cases, fmt.Sprintf("%s in %q", pattern, texts)), append(wanted, answer)
	}
	command := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "testdata/Matches.java")
	command.Stdin = strings.NewReader(input.String())
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for i, java := range strings.Split(string(output), "\n")[:len(cases)] {
		if java != wanted[i] {
			t.Errorf("%s: Java has %s, not %s", cases[i], java, wanted[i])
		}
	}
}

func checkGoRules(t rapid.TB, pattern, text string) {
	ours, err := CompileGo(pattern)
	if err != nil || !utf8.ValidString(text) {
		return
	}
	for _, n := range []int{1, -1} {
		got, _ := ours.Find(text, n)
		if want := slices.Concat(regexp.MustCompile(pattern).FindAllStringSubmatchIndex(text, n)...); !slices.Equal(got, want) {
			t.Fatalf("%q matches %q at %v, not %v", pattern, text, want, got)
		}
	}
}

func TestMatcherAgreesWithRegexp(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`a b é . \w [^a] (?i:É) (a|ab) (b*) (?:a|) * + ? {1,2} | ^ $ \b ( ) (?m)`))
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			pattern := strings.Join(rapid.SliceOfN(pieces, 1, 7).Draw(t, "pattern"), "")
			checkGoRules(t, pattern, rapid.StringOfN(rapid.RuneFrom([]rune("aabé \n")), 0, 12, -1).Draw(t, "text"))
		}
	})
	checkGoRules(t, `(a+)+b|\bc|^d`, strings.Repeat("a", 100)+" cc d ab") // which takes plain backtracking for ever
}

// FuzzPatterns passes if no pattern or text makes anything panic, and the matcher finds what package regexp finds.
func FuzzPatterns(f *testing.F) {
	for _, pattern := range pieces {
		f.Add(pattern, "aaa  Ké$1\n")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		checkGoRules(t, pattern, text)
		if re, err := Compile(pattern); err == nil && utf8.ValidString(text) && len(text) < 20 {
			_, _ = re.Split(nil, text, 3)
			_, _ = re.Replacement(text)
		}
	})
}
