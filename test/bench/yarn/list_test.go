package yarn_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// get calls the REST API.
func (s system) get(b *testing.B, path string) []byte {
	request := must.Get(http.NewRequestWithContext(b.Context(), http.MethodGet, s.rest+"/ws/v1/cluster/"+path, nil))
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Accept-Encoding", "identity")
	response, err := s.web.Do(request)
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	return must.Get(io.ReadAll(response.Body))
}

// timeGet times a call whose answer must have a key so many times.
func (s system) timeGet(b *testing.B, path, key string, times int) figure.Amount {
	return figure.Time(figure.Median(11, func() {
		if body := s.get(b, path); bytes.Count(body, []byte(`"`+key+`"`)) != times {
			b.Fatalf("%s should have %s %d times: %.500s", path, key, times, body)
		}
	}))
}

func BenchmarkListing(b *testing.B) {
	classPath := compile(b)
	bobbin := bobbinEnv(b, startBobbin(b, "1"), "--class-data=off")
	yarn := startYARN(b, hadoop.Site{"yarn.resourcemanager.max-completed-applications": "10000"}).system
	ourCommand := func() *exec.Cmd {
		cmd := exec.Command("env", "yarn", "application", "-list", "-appStates", "ALL")
		cmd.Env = bobbin.env
		return cmd
	}
	theirCommand := func() *exec.Cmd {
		return yarn.java(classPath, "org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application", "-list", "-appStates", "ALL")
	}
	var rows [4][]figure.Row
	for _, n := range []int{300, 3000} {
		add := func(i int, feature string, via figure.Interface, ours, theirs figure.Amount) {
			size := humanize.Comma(int64(n)) + " applications"
			rows[i] = append(rows[i], figure.Row{Feature: feature, Via: via, Size: size, Bobbin: ours, Peer: "YARN", Theirs: theirs})
		}
		call := func(s system) figure.Amount {
			return figure.Time(took(cluster.Launch(b, s.java(classPath, "Conformance", "list", fmt.Sprint(n)))))
		}
		command := func(command func() *exec.Cmd) figure.Amount {
			return figure.Time(figure.Median(1, func() {
				if result := cluster.Launch(b, command()).Wait().Expect(0); strings.Count(result.Stdout, "application_") < n {
					b.Fatalf("want %d applications\n%v", n, result)
				}
			}))
		}
		add(0, "`getApplications`", figure.YARN, call(bobbin), call(yarn))
		add(1, "`yarn application -list`", figure.CLI, command(ourCommand), command(theirCommand))
		add(2, "REST `apps`", figure.Web, bobbin.timeGet(b, "apps", "finalStatus", n), yarn.timeGet(b, "apps", "finalStatus", n))
		add(3, "REST `metrics`", figure.Web, bobbin.timeGet(b, "metrics", "appsPending", 1), yarn.timeGet(b, "metrics", "appsPending", 1))
	}
	for _, feature := range rows {
		for _, row := range feature {
			row.Report()
		}
	}
}
