package web

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	usualLimit = 100
	maxLimit   = 1000
)

// load runs a page's function. A parameter that it couldn't read comes before whatever else went wrong.
func (r *request) load(page func(*request) (proto.Message, error)) (proto.Message, error) {
	message, err := page(r)
	return message, cmp.Or(r.problem, err)
}

func (r *request) complain(format string, args ...any) {
	r.problem = cmp.Or(r.problem, status.Errorf(codes.InvalidArgument, format, args...))
}

// Param returns a parameter of the path or the query.
func (r *request) Param(name string) string {
	return strings.ToValidUTF8(strings.TrimSpace(cmp.Or(r.PathValue(name), r.URL.Query().Get(name))), "?")
}

func (r *request) number(name string, usual, low, high int) int {
	if r.Param(name) == "" {
		return usual
	}
	n, err := strconv.Atoi(r.Param(name))
	if err != nil || n < low || n > high {
		r.complain("%s must be a whole number from %d to %d, not %.40q", name, low, high, r.Param(name))
		return usual
	}
	return n
}

func (r *request) index(name string, usual int) int32 {
	return int32(r.number(name, usual, 0, math.MaxInt32))
}

func (r *request) offset() int { return int(r.index("offset", 0)) }

func (r *request) limit() int { return r.number("limit", usualLimit, 1, maxLimit) }

// choice returns what a parameter names, in any letter case. choices has "" for when it is absent.
func choice[T any](r *request, name, typed string, choices map[string]T) T {
	for key, value := range choices {
		if strings.EqualFold(key, strings.TrimSpace(typed)) {
			return value
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(choices)), func(key string) bool { return key == "" })
	r.complain("%s must be one of %s, not %.40q", name, strings.Join(names, ", "), typed)
	return choices[""]
}

// states reads a list of an enum's names, with commas between.
func states[State ~int32](r *request, values map[string]int32) (list []State) {
	for name := range strings.FieldsFuncSeq(r.Param("state"), func(c rune) bool { return c == ',' }) {
		list = append(list, State(choice(r, "state", name, values)))
	}
	return list
}

// window returns the page of all that the request asks for.
func window[T any](r *request, all []T) []T {
	all = all[min(r.offset(), len(all)):]
	return all[:min(r.limit(), len(all))]
}

// latest is window for a list that is paged from its end.
func latest[T any](r *request, all []T) []T {
	all = all[:max(0, len(all)-r.offset())]
	return all[max(0, len(all)-r.limit()):]
}

// With returns this page's address with other values for some parameters, given as names and values by turns.
// Unless it sets one, it goes back to the first page.
func (r *request) With(changes ...string) string {
	query := r.URL.Query()
	query.Del("offset")
	query.Del("after")
	for change := range slices.Chunk(changes, 2) {
		if query.Set(change[0], change[1]); change[1] == "" {
			query.Del(change[0])
		}
	}
	return r.URL.EscapedPath() + "?" + query.Encode()
}

// pager leads to the pages on either side. An address is empty if there is none.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// Pager describes where this page is in a list of total things.
func (r *request) Pager(total int32) pager {
	offset, limit := r.offset(), r.limit()
	p := pager{First: min(offset+1, int(total)), Last: min(offset+limit, int(total)), Total: int(total)}
	if offset > 0 {
		p.Previous = r.With("offset", strconv.Itoa(max(0, offset-limit)))
	}
	if p.Last < p.Total {
		p.Next = r.With("offset", strconv.Itoa(p.Last))
	}
	return p
}
