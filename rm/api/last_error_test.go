package api

import "testing"

func TestTheLastErrorIsFoundAmongStackFramesAndChatter(t *testing.T) {
	for output, want := range map[string]string{
		"INFO starting\njava.io.IOException: no\nCaused by: java.net.ConnectException: refused\n\tat a.FooException.b(B.java:1)\n\t... 3 more\nINFO bye\n": "error Caused by: java.net.ConnectException: refused",
		"WARN no native library\nINFO Retrying connect to server: /0.0.0.0:8030\nINFO tick\n":                                                              "error INFO Retrying connect to server: /0.0.0.0:8030",
		"WARN first\nWARN second\nINFO -XX:+ExitOnOutOfMemoryError is set\n":                                                                               "warning WARN second",
		"loading\nstill loading \xff\n\n": "line still loading ?",
		"":                                "line ",
	} {
		if what, line := lastError(output); what+" "+line != want {
			t.Errorf("%q gives %q, not %q", output, what+" "+line, want)
		}
	}
}
