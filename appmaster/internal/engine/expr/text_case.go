package expr

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

// As in Spark, the mappings are Unicode's full ones, for no language: ß becomes SS, and a word's last Σ becomes ς.
func init() {
	for name, kernel := range map[string]func(*Expr) Kernel{
		"upper":   func(*Expr) Kernel { return casing{'a', cases.Upper(language.Und)}.kernel() },
		"lower":   func(*Expr) Kernel { return casing{'A', cases.Lower(language.Und)}.kernel() },
		"initcap": initCap,
	} {
		register(name, function{bind: takes(vector.String, vector.String), kernel: kernel, total: true})
	}
}

type casing struct {
	first byte // of the 26 ASCII letters that change
	caser cases.Caser
}

func (c casing) kernel() Kernel {
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte { return c.append(dst, args[0].BytesAt(i)) })
}

func (c casing) ascii(char byte) byte { return char ^ byte(vector.Bit(char-c.first < 26))<<5 }

func (c casing) append(dst, text []byte) []byte {
	start := len(dst)
	dst = append(dst, text...)
	changed, all := dst[start:], uint64(0)
	// Adding to an ASCII byte sets its top bit if it is at least some letter.
	for from, past := uint64(0x80-c.first)*eachByte, uint64(0x80-c.first-26)*eachByte; len(changed) >= 8; changed = changed[8:] {
		word := binary.LittleEndian.Uint64(changed)
		binary.LittleEndian.PutUint64(changed, word^((word+from)&^(word+past)&topBits)>>2)
		all |= word
	}
	for j, char := range changed {
		changed[j], all = c.ascii(char), all|uint64(char)
	}
	if all&topBits == 0 {
		return dst
	}
	if !utf8.Valid(text) {
		text = javatext.AppendValid(nil, text)
	}
	// A caser that runs out of room forgets that it is within a word. No character grows more than threefold.
	dst, _, _ = transform.Append(c.caser, slices.Grow(dst[:start], 3*len(text)), text)
	return dst
}

// initCap starts words only after a space, unlike cases.Title.
func initCap(*Expr) Kernel {
	title, lower := casing{'a', cases.Title(language.Und)}, casing{'A', cases.Lower(language.Und)}
	var lowered []byte
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		for word := range bytes.SplitAfterSeq(args[0].BytesAt(i), []byte(" ")) {
			_, size := utf8.DecodeRune(word)
			if start := len(dst); size == 1 {
				dst = lower.append(dst, word)
				dst[start] = title.ascii(dst[start])
				continue
			}
			// The whole word is lowered, since what Σ becomes depends on the letter before it.
			lowered = lower.append(lowered[:0], word[:size])
			initial := len(lowered)
			lowered = lower.append(lowered[:0], word)
			dst = append(title.append(dst, word[:size]), lowered[initial:]...)
		}
		return dst
	})
}
