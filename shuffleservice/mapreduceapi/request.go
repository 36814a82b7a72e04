package mapreduceapi

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

const (
	// MapReduce asks for up to 20 maps at once and Tez for up to 75, by names of about 50 bytes.
	maxRequest, maxMaps, maxMapName = 8 << 10, 128, 128

	endOfHead = "\r\n\r\n"
)

var (
	errTooLong = &refusal{http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("a request may have %d bytes", maxRequest)}
	errNoFetch = &refusal{http.StatusBadRequest, "this port takes only GET /mapOutput, with the headers of version 1.0.0 of MapReduce's shuffle"}
	errQuery   = &refusal{http.StatusBadRequest, fmt.Sprintf("a request names one job, a partition or a range, and 1 to %d maps in letters, digits and _", maxMaps)}
	// The service can't write to a job's folders. Tez goes on without.
	errDelete = &refusal{http.StatusNotImplemented, "bobbin removes map output when its application ends, and no sooner"}
)

type request struct {
	// target is the path and the query, which hash signs.
	target, hash string
	job          string
	// dag is the number that Tez adds, or empty.
	dag string
	// The partitions are from and to, and those between.
	from, to int
	// maps has commas between its names, each of which is safe as a file name.
	maps string
	// last says that the client will send no other request.
	last bool
}

// parseRequest is not http.ReadRequest, which costs about as much as all the rest of serving a small segment.
func parseRequest(head string) (r request, err error) {
	line, headers, _ := strings.Cut(head, "\r\n")
	line, isGet := strings.CutPrefix(line, Opening)
	target, protocol, _ := strings.Cut(line, " ")
	r.target, r.last = target, protocol != "HTTP/1.1"
	var name, version string
	for header := range strings.SplitSeq(headers, "\n") {
		key, value, _ := strings.Cut(header, ":")
		switch value = strings.TrimSpace(value); {
		case strings.EqualFold(key, "UrlHash"):
			r.hash = value
		case strings.EqualFold(key, "name"):
			name = value
		case strings.EqualFold(key, "version"):
			version = value
		case strings.EqualFold(key, "Connection") && strings.EqualFold(value, "close"):
			r.last = true
		}
	}
	query, isFetch := strings.CutPrefix(target, "/mapOutput?")
	if !isGet || !isFetch || name != "mapreduce" || version != "1.0.0" {
		return r, errNoFetch
	}
	err = r.parseQuery(query)
	return r, err
}

// parseQuery takes no escapes, since no fetcher writes any.
func (r *request) parseQuery(query string) error {
	var reduce string
	for pair := range strings.SplitSeq(query, "&") {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "job":
			r.job = value
		case "dag":
			r.dag = value
		case "reduce":
			reduce = value
		case "map":
			r.maps = value
		case "dagAction", "vertexAction", "taskAttemptAction":
			return errDelete
		}
	}
	from, to, isRange := strings.Cut(reduce, "-")
	if !isRange {
		to = from
	}
	r.from, r.to = number(from), number(to)
	if r.job == "" || r.dag != "" && number(r.dag) < 0 || r.from < 0 || r.to < r.from || strings.Count(r.maps, ",") >= maxMaps {
		return errQuery
	}
	for name := range strings.SplitSeq(r.maps, ",") {
		if name == "" || len(name) > maxMapName || strings.Trim(name, nameLetters) != "" {
			return errQuery
		}
	}
	return nil
}

const nameLetters = "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// number returns -1 for all but one of Java's ints that has no sign.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}
