package javaregex

import (
	"strings"
	"unicode"
)

var (
	verticalSpace   = setOf("\v\f" + terminators)
	horizontalSpace = setOf(" \t\u00a0\u1680\u180e\u202f\u205f\u3000").union(set{{0x2000, 0x200a}})

	// posix has each class as the first and last character of its ranges.
	posix = map[string]string{
		"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "azAZ", "Digit": "09", "Alnum": "azAZ09", "Punct": "!/:@[`{~", "Graph": "!~",
		"Print": " ~", "Blank": "  \t\t", "Cntrl": "\x00\x1f\x7f\x7f", "XDigit": "09afAF", "Space": "  \t\r",
	}
	perl = map[rune]string{'d': posix["Digit"], 's': posix["Space"], 'w': posix["Alnum"] + "__"}

	alphabetic = []*unicode.RangeTable{unicode.L, unicode.Nl, unicode.Other_Alphabetic}
	// properties may follow Is, in any case. Those in lower case are what \d, \s and \w mean under the flag U.
	properties = map[string][]*unicode.RangeTable{
		"ALPHABETIC": alphabetic, "LETTER": {unicode.L}, "DIGIT": {unicode.Nd}, "PUNCTUATION": {unicode.P}, "PUNCT": {unicode.P}, "CONTROL": {unicode.Cc},
		"WHITE_SPACE": {unicode.White_Space}, "WHITESPACE": {unicode.White_Space}, "IDEOGRAPHIC": {unicode.Ideographic},
		"LOWERCASE": {unicode.Ll, unicode.Other_Lowercase}, "UPPERCASE": {unicode.Lu, unicode.Other_Uppercase},
		"d": {unicode.Nd}, "s": {unicode.White_Space}, "w": append([]*unicode.RangeTable{unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control}, alphabetic...),
	}
	// blocks has the few that jobs use, since package unicode knows none.
	blocks = map[string]set{
		"BASICLATIN": {{0, 0x7f}}, "BASIC_LATIN": {{0, 0x7f}}, "COMBININGDIACRITICALMARKS": {{0x300, 0x36f}}, "COMBINING_DIACRITICAL_MARKS": {{0x300, 0x36f}},
	}
)

// namedClass reads the rest of an escape that stands for a class, if c starts one.
func (t *translator) namedClass(c rune) (class set, ok bool) {
	switch lower := c | 0x20; {
	case lower == 'h':
		class = horizontalSpace
	case lower == 'v':
		class = verticalSpace
	case lower == 'p':
		class = t.property()
	case perl[lower] == "":
		return nil, false
	case t.flags.has('U'):
		class = setOfTables(properties[string(lower)]...)
	default:
		class = setOfRanges(perl[lower])
	}
	if c < 'a' {
		class = class.inverse()
	}
	return class, true
}

// property reads what follows \p.
func (t *translator) property() set {
	var name string
	if !t.skip("{") {
		name = string(t.next())
	} else if name = t.takeWhile(func(c rune) bool { return c != '}' }); name == "" || !t.skip("}") {
		t.invalid(`a \p{ lacks its name or its }`)
	}
	bare, is := strings.CutPrefix(name, "Is")
	upper, folds := strings.ToUpper(bare), t.flags.has('i')
	switch {
	case posix[name] != "" && !t.flags.has('U'):
		if folds && (name == "Lower" || name == "Upper") {
			name = "Alpha"
		}
		return setOfRanges(posix[name])
	case strings.HasPrefix(name, "In") && blocks[upper[2:]] != nil:
		return blocks[upper[2:]]
	case is && properties[upper] != nil && !(folds && strings.HasSuffix(upper, "CASE")):
		return setOfTables(properties[upper]...)
	case folds && (bare == "Lu" || bare == "Ll" || bare == "Lt"):
		return setOfTables(unicode.Lu, unicode.Ll, unicode.Lt)
	case unicode.Categories[bare] != nil:
		return setOfTables(unicode.Categories[bare])
	}
	for script, table := range unicode.Scripts {
		if is && strings.EqualFold(script, bare) || strings.EqualFold("sc="+script, name) || strings.EqualFold("script="+script, name) {
			return setOfTables(table)
		}
	}
	t.unsupported("the class " + name)
	return nil
}

// between is the characters from low to high, and under the flag i those that differ from them only in case.
func (t *translator) between(low, high rune) set {
	class := set{{low, high}}
	if !t.flags.has('i') {
		return class
	}
	within := func(c rune) bool { return low <= c && c <= high }
	folded := func(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }
	for _, cased := range unicode.CaseRanges {
		for c := rune(cased.Lo); c <= rune(cased.Hi) && (isLetter(c) || t.flags.has('u')); c++ {
			if within(unicode.ToUpper(c)) || within(folded(c)) || low == high && folded(c) == folded(low) && (isLetter(low) || t.flags.has('u')) {
				class = append(class, [2]rune{c, c})
			}
		}
	}
	return class.union(nil)
}

// class reads what follows a [.
func (t *translator) class() set {
	defer t.nest()()
	inverted := strings.HasPrefix(t.rest, "^") && t.skip("^")
	class := t.members(true)
	for t.skip("&&") {
		if c := t.peek(); c == ']' || c == '&' {
			t.unsupported("a && with nothing after it")
		}
		class = class.inverse().union(t.members(false).inverse()).inverse()
	}
	if !t.skip("]") {
		t.invalid("a [ isn't closed")
	}
	if inverted {
		return class.inverse()
	}
	return class
}

// members reads up to a && or a ], though a ] that comes first in its class is a member.
func (t *translator) members(first bool) (class set) {
	for c := t.peek(); c != end && (c != ']' || first); c, first = t.peek(), false {
		switch {
		case strings.HasPrefix(t.rest, "&&"):
			if first {
				t.unsupported("a && with nothing before it")
			}
			return class
		case t.skip("["):
			class = class.union(t.class())
		default:
			class = class.union(t.member())
		}
	}
	return class
}

// member reads a character, a range or a named class.
func (t *translator) member() set {
	low := t.next()
	if low == '\\' {
		if low = t.next(); low == 'v' && strings.HasPrefix(t.rest, "-") {
			low = '\v'
		} else if class, ok := t.namedClass(low); ok {
			return class
		}
		low = t.character(low)
	}
	if t.peek() != '-' || strings.HasPrefix(t.rest, "-]") || strings.HasPrefix(t.rest, "-[") {
		return t.between(low, low)
	}
	t.next()
	t.peek()
	high := t.next()
	if high == '\\' {
		if high = t.next(); high == 'v' {
			high = '\v'
		}
		high = t.character(high)
	}
	if high < low {
		t.invalid("a range runs backwards")
		return nil
	}
	return t.between(low, high)
}
