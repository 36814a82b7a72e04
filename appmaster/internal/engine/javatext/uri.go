package javatext

import (
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Part of a URI is as it was written. One that is present may be empty.
type Part struct {
	Text    string
	Present bool
}

// URI is what java.net.URI finds, by RFC 2396. An authority that is no server's has no host or user.
type URI struct{ Scheme, Authority, UserInfo, Host, Path, Query, Fragment Part }

// The punctuation that each part may have. A % allows escapes, and characters beyond ASCII.
const (
	unreserved = "%-_.!~*'()"
	inUserInfo = unreserved + ";:&=+$,"
	inRegistry = inUserInfo + "@"
	inPath     = inRegistry + "/"
	inQuery    = inPath + "?[]"
)

func isAlphanumeric(c rune) bool { return '0' <= c && c <= '9' || isLetter(c) }

func isLetter(c rune) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// consistsOf reports whether text has only letters, digits and that punctuation.
func consistsOf(text, punctuation string) bool {
	for i, c := range text {
		switch {
		case isAlphanumeric(c):
		case c >= utf8.RuneSelf:
			if punctuation[0] != '%' || unicode.In(c, unicode.Cc, unicode.Z) {
				return false
			}
		case !strings.ContainsRune(punctuation, c):
			return false
		case c == '%' && (i+3 > len(text) || strings.Trim(text[i+1:i+3], "0123456789abcdefABCDEF") != ""):
			return false
		}
	}
	return true
}

// ParseURI returns false where Java throws.
func ParseURI(text string) (u URI, ok bool) {
	text, u.Fragment.Text, u.Fragment.Present = strings.Cut(text, "#")
	if !consistsOf(u.Fragment.Text, inQuery) {
		return u, false
	}
	if at := strings.IndexAny(text, ":/?"); at >= 0 && text[at] == ':' {
		if u.Scheme, text = (Part{text[:at], true}), text[at+1:]; at == 0 || !isLetter(rune(u.Scheme.Text[0])) || !consistsOf(u.Scheme.Text, "+-.") {
			return u, false
		} else if !strings.HasPrefix(text, "/") { // as in mailto:someone
			return u, text != "" && consistsOf(text, inQuery)
		}
	}
	text, u.Query.Text, u.Query.Present = strings.Cut(text, "?")
	if rest, has := strings.CutPrefix(text, "//"); has {
		authority, _, _ := strings.Cut(rest, "/")
		u.Authority, text = Part{authority, authority != ""}, rest[len(authority):]
		if rest == "" && !u.Query.Present && !u.Fragment.Present || authority != "" && !u.parseServer(authority) && !consistsOf(authority, inRegistry) {
			return u, false
		}
	}
	u.Path = Part{text, true}
	return u, consistsOf(text, inPath) && consistsOf(u.Query.Text, inQuery)
}

func (u *URI) parseServer(authority string) bool {
	user, host, hasUser := strings.Cut(authority, "@")
	if !hasUser {
		user, host = "", authority
	}
	if at := strings.LastIndexByte(host, ':'); at > strings.LastIndexByte(host, ']') {
		if _, err := strconv.ParseUint("0"+host[at+1:], 10, 31); err != nil {
			return false
		}
		host = host[:at]
	}
	if !consistsOf(user, inUserInfo) || !isHost(host) {
		return false
	}
	u.UserInfo, u.Host = Part{user, hasUser}, Part{host, true}
	return true
}

func isHost(host string) bool {
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		address, err := netip.ParseAddr(host[1 : len(host)-1])
		return err == nil && address.Is6() && consistsOf(address.Zone(), "_.")
	}
	var labels, octets int
	var last string
	for last = range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		if last == "" || last[0] == '-' || last[len(last)-1] == '-' || !consistsOf(last, "-") {
			return false
		} else if labels++; last[0] <= '9' {
			if _, err := strconv.ParseUint(last, 10, 8); err == nil {
				octets++
			}
		}
	}
	return labels == 1 || isLetter(rune(last[0])) || labels == 4 && octets == 4 && !strings.HasSuffix(host, ".")
}
