package mapreduce

import (
	"fmt"
	"strings"
	"testing"
)

func TestAJobThatWouldFetchByTLSIsRefused(t *testing.T) {
	const ssl, reduces = "mapreduce.shuffle.ssl.enabled", "mapreduce.job.reduces"
	xml := func(name, value string) string {
		return "<property><name>" + name + "</name><value>" + value + "</value><final>false</final></property>\n"
	}
	for file, want := range map[string]string{
		xml(ssl, "true") + xml(reduces, "10"):               "the job sets " + ssl,
		xml(ssl, " TRUE"):                                   "the job sets " + ssl,
		xml(ssl, "true") + xml(reduces, "0"):                "<nil>",
		xml(ssl, "false") + xml("other", "true"):            "<nil>",
		"\n\x1etez.runtime.shuffle.ssl.enable\x12\x04true":  "the job sets tez.runtime.shuffle.ssl.enable,",
		"\n\x1etez.runtime.shuffle.ssl.enable\x12\x05false": "<nil>",
	} {
		if got := fmt.Sprint(CheckSettings([]byte(file))); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}
