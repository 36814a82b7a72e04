package connect

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

func TestErrorsBecomeSparksExceptions(t *testing.T) {
	ran := func(text string) error { return &session.Failure{Err: errors.New(text)} }
	for _, c := range []struct {
		err                  error
		java, state, message string
	}{
		{errors.New("no such column"), analysisException, "", "no such column"},
		{ran("a disk is full"), sparkException, "", "a disk is full"},
		{ran("by zero (DIVIDE_BY_ZERO); use try_divide"), "java.lang.ArithmeticException", "22012", "[DIVIDE_BY_ZERO] by zero; use try_divide"},
		{ran(`"(A_B)" is not a valid date (CAST_INVALID_INPUT)`), dateTimeException, "22018", `[CAST_INVALID_INPUT] "(A_B)" is not a valid date`},
		{ran("Traceback\n(PYTHON_EXCEPTION)"), pythonException, "", "Traceback\n"},
		{&sql.SyntaxError{Line: 1, Column: 2, Problem: "no", Class: "PARSE_SYNTAX_ERROR"}, parseException, "42601", "[PARSE_SYNTAX_ERROR] syntax error at line 1, column 2: no"},
		{ast.Site("x at a.py:1").Blame(ast.Unsupportedf("ORC")), operationException, "0A000", "[UNSUPPORTED_FEATURE] x at a.py:1: ORC isn't supported"},
	} {
		if e := exceptionOf(c.err); e.classes[0] != c.java || e.state != c.state || e.message != c.message {
			t.Errorf("%v: got %+v", c.err, e)
		}
	}
}

func TestAFailureIsNeitherRetriedNorHandedOver(t *testing.T) {
	lost := &session.Failure{Err: fmt.Errorf("fetching: %w", status.Error(codes.Unavailable, strings.Repeat("é", 5000)))}
	if s := status.Convert(Status(lost)); s.Code() != codes.Internal || len(s.Message()) > 2*mostStatusBytes {
		t.Errorf("got %v, with a message of %d bytes", s.Code(), len(s.Message()))
	}
	if err := new(client).report(&session.Failure{Err: ast.Unsupportedf("that")}); ast.IsUnsupported(err) {
		t.Errorf("%v would be handed over", err)
	}
}

func TestSQLStatesAreSparks(t *testing.T) {
	folder, err := exec.CommandContext(t.Context(), interpreter(t), "-c", "import importlib.util as u; print(u.find_spec('pyspark').origin)").Output()
	ok(t, err)
	jars, _ := filepath.Glob(filepath.Join(filepath.Dir(string(folder)), "jars", "spark-common-utils_*-4.*.jar"))
	if len(jars) == 0 {
		t.Skip("that Python has no Spark 4")
	}
	jar, err := zip.OpenReader(jars[0])
	ok(t, err)
	defer jar.Close()
	list, err := jar.Open("error/error-conditions.json")
	ok(t, err)
	var classes map[string]struct{ SQLState string }
	ok(t, json.NewDecoder(list).Decode(&classes))
	for class, state := range stateOf {
		if want := classes[class].SQLState; state != want {
			t.Errorf("%s has the state %s, and in Spark %q", class, state, want)
		}
	}
}
