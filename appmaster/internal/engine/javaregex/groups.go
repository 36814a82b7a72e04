package javaregex

import "github.com/bobbin/bobbin/appmaster/internal/engine/ast"

// traits say where a group stands. In some places Java doesn't forget what a group took in an attempt that then failed,
// which neither engine can imitate. The matches are the same, so only the use of such a group is refused.
type traits uint8

const (
	committed traits = 1 << iota // within a look-around, an atomic group or a possessive quantifier
	optional                     // a match may do without it
	counted                      // of one length, and repeated
	referredTo

	stale = committed | optional
)

// mark gives traits to the groups after the first so many.
func (f *facts) mark(before int, given traits) {
	for group := before + 1; group <= f.groups; group++ {
		f.traits[group] |= given
	}
}

// markRepeated is for the groups of a body that a quantifier follows.
func (f *facts) markRepeated(before int, body term, least, most int) {
	if least == 0 {
		f.mark(before, optional)
	}
	for group := before + 1; group <= f.groups && most != 1; group++ {
		isBody := group == before+1 && body.text[1] != '?'
		if fixed := !body.varies && least != most; f.traits[group]&counted != 0 || fixed && (!isBody || body.mayBeEmpty) {
			f.traits[group] |= stale
		} else if fixed {
			f.traits[group] |= counted
		}
	}
}

// CheckGroup refuses a group for which Find may not give what Java does.
func (f *facts) CheckGroup(group int) error {
	if f.traits[group]&stale == stale {
		return ast.Unsupportedf("the use of group %d, which Java may fill in an attempt that fails,", group).
			Instead("take the group out of the look-around or the repetition")
	}
	return nil
}
