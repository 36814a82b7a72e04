package sparkdriver

import "testing"

func TestTheLastErrorIsFound(t *testing.T) {
	const traceback, thrown = "Traceback (most recent call last):\n  File \"job.py\", line 2\n", "Exception in thread \"main\" java.lang.Error: a\n"
	for _, c := range []struct {
		python       bool
		output, want string
	}{
		{true, traceback + "Caught: 1\nrows\n" + traceback + "KeyError: \xff\n\n\tat org.apache.A\n", traceback + "KeyError: \uFFFD"},
		{true, "rows\nno input\n", "its last line of output: no input"},
		{true, "", ""},
		{false, "log\n" + thrown + "\tat A\nCaused by: b\n\t... 3 more\n26/01/02 10:00:00 INFO stopping\nmore\n", thrown + "Caused by: b"},
		{false, "26/01/02 10:00:00 INFO stopping\n", ""},
	} {
		if got := lastError(c.output, c.python); got != c.want {
			t.Errorf("%q gave %q", c.output, got)
		}
	}
}
