package connect

import (
	_ "embed"
	"errors"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// exception is an error as Spark would throw it.
type exception struct {
	classes      []string // Java's, from the most special. A client picks its Python class by them
	class, state string   // Spark's error class, and the SQLSTATE; either may be empty
	message      string
}

// The Java classes that PySpark has exceptions for.
const (
	parseException     = "org.apache.spark.sql.catalyst.parser.ParseException"
	analysisException  = "org.apache.spark.sql.AnalysisException"
	sparkException     = "org.apache.spark.SparkException"
	runtimeException   = "org.apache.spark.SparkRuntimeException"
	pythonException    = "org.apache.spark.api.python.PythonException"
	numberException    = "java.lang.NumberFormatException"
	argumentException  = "java.lang.IllegalArgumentException"
	dateTimeException  = "java.time.DateTimeException"
	operationException = "java.lang.UnsupportedOperationException"
)

// thrownAs has the Java class of the error classes that aren't an AnalysisException before a query runs, and a SparkException after.
var thrownAs = inverted(map[string]string{
	"java.lang.ArithmeticException": `ARITHMETIC_OVERFLOW BINARY_ARITHMETIC_OVERFLOW CAST_OVERFLOW CAST_OVERFLOW_IN_TABLE_INSERT DATETIME_OVERFLOW
		DIVIDE_BY_ZERO INTERVAL_ARITHMETIC_OVERFLOW INTERVAL_DIVIDED_BY_ZERO NUMERIC_VALUE_OUT_OF_RANGE REMAINDER_BY_ZERO DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION`,
	"java.lang.ArrayIndexOutOfBoundsException":     "INVALID_ARRAY_INDEX INVALID_ARRAY_INDEX_IN_ELEMENT_AT INVALID_BITMAP_POSITION",
	"org.apache.spark.SparkUpgradeException":       "INCONSISTENT_BEHAVIOR_CROSS_VERSION",
	"org.apache.spark.SparkNoSuchElementException": "SQL_CONF_NOT_FOUND",

	numberException:   "CAST_INVALID_INPUT",
	dateTimeException: "CANNOT_PARSE_TIMESTAMP DATETIME_FIELD_OUT_OF_BOUNDS INVALID_FRACTION_OF_SECOND INVALID_TIMEZONE",
	argumentException: `CANNOT_DECODE_URL CODEC_NOT_AVAILABLE CONVERSION_INVALID_INPUT ILLEGAL_DAY_OF_WEEK INVALID_CONF_VALUE INVALID_URL
		INVALID_UTF8_STRING NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION UNRECOGNIZED_STATISTIC`,
	runtimeException: `ARTIFACT_ALREADY_EXISTS COLLECTION_SIZE_LIMIT_EXCEEDED CONFLICTING_DIRECTORY_STRUCTURES CONFLICTING_PARTITION_COLUMN_NAMES
		DUPLICATED_MAP_KEY INVALID_DATETIME_PATTERN INVALID_INDEX_OF_ZERO INVALID_PARAMETER_VALUE INVALID_REGEXP_REPLACE LOCATION_ALREADY_EXISTS
		MALFORMED_CHARACTER_CODING NULL_MAP_KEY SCALAR_SUBQUERY_TOO_MANY_ROWS USER_RAISED_EXCEPTION`,
	pythonException:    "PYTHON_EXCEPTION PYTHON_VERSION_MISMATCH",
	analysisException:  "UNSUPPORTED_FEATURE",
	operationException: "UNSUPPORTED_ARROWTYPE",
	sparkException:     "INVALID_CURSOR INVALID_HANDLE OPERATION_CANCELED",
})

// sqlStates has a line for each SQLSTATE, followed by the error classes that have it.
//
//go:embed sqlstates.txt
var sqlStates string

var stateOf = func() map[string]string {
	classes := map[string]string{}
	for line := range strings.Lines(sqlStates) {
		state, rest, _ := strings.Cut(line, " ")
		classes[state] = rest
	}
	return inverted(classes)
}()

func inverted(lists map[string]string) map[string]string {
	keys := map[string]string{}
	for key, list := range lists {
		for _, word := range strings.Fields(list) {
			keys[word] = key
		}
	}
	return keys
}

// namedClass is an error class, as the engine's errors name one.
var namedClass = regexp.MustCompile(` ?\((([A-Z][A-Z0-9]*_[A-Z0-9_]+)(?:\.[A-Z0-9_]+)?)\)`)

func exceptionOf(err error) exception {
	e := exception{message: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	var family, before string
	if all := namedClass.FindAllStringSubmatchIndex(e.message, -1); all != nil {
		at := all[len(all)-1] // A value that the message quotes comes earlier.
		e.class, family, before = e.message[at[2]:at[3]], e.message[at[4]:at[5]], e.message[:at[0]]
		e.state, e.message = stateOf[family], before+e.message[at[1]:]
	}
	_, ran := errors.AsType[*session.Failure](err)
	_, syntax := errors.AsType[*sql.SyntaxError](err)
	switch java := thrownAs[family]; {
	case ast.IsUnsupported(err):
		e.classes, e.class, e.state = []string{operationException}, "UNSUPPORTED_FEATURE", "0A000"
	case syntax || family == "PARSE_SYNTAX_ERROR":
		e.classes = []string{parseException, analysisException}
	case java == pythonException:
		return exception{classes: []string{java}, message: e.message}
	case java == numberException:
		e.classes = castException(before)
	case java != "":
		e.classes = []string{java}
	case ran:
		e.classes = []string{sparkException}
	default:
		e.classes = []string{analysisException}
	}
	if e.class != "" {
		e.message = "[" + e.class + "] " + e.message
	}
	return e
}

// castException goes by the type that a text was to become, which is the last word of the message.
func castException(message string) []string {
	switch message[strings.LastIndex(message, " ")+1:] {
	case "date", "timestamp", "timestamp_ntz":
		return []string{dateTimeException}
	case "boolean":
		return []string{runtimeException}
	}
	return []string{numberException, argumentException}
}
