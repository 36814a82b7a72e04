package mapreduce

import (
	"strings"
	"testing"
)

func TestShuffleSecret(t *testing.T) {
	const token = "\x02id" + "\x03key" + "\x0dmapreduce.job" + "\x00"
	for _, test := range []struct{ service, data, secret, failure string }{
		{"mapreduce_shuffle", token, "key", ""},
		{"tez_shuffle", token, "key", ""},
		{"spark_shuffle", token, "", ""},
		{"mapreduce_shuffle", "", "", ""},
		{"tez_shuffle", token[:5], "", "the service data for tez_shuffle"},
	} {
		secret, err := ShuffleSecret(map[string][]byte{test.service: []byte(test.data)})
		if string(secret) != test.secret || (err == nil) != (test.failure == "") || err != nil && !strings.Contains(err.Error(), test.failure) {
			t.Errorf("%q: got %q, %v", test, secret, err)
		}
	}
}
