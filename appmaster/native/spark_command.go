package native

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/appmaster/settings"
)

// Notes from the submitter to a driver that may hand over.
const (
	sparkPathKey  = "bobbin.spark.path"
	sparkFlagsKey = "bobbin.spark.flags"
)

// WithOwnSpark notes where this machine has Spark, for a node that has it in the same place, and the flags of
// `bobbin submit` that set it up.
func WithOwnSpark(values settings.Values, flags []string) settings.Values {
	submit, err := exec.LookPath(filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-submit"))
	if err != nil {
		submit, err = exec.LookPath("spark-submit")
	}
	if err == nil {
		values = values.With(sparkPathKey, filepath.Dir(submit))
	}
	return values.With(sparkFlagsKey, strings.Join(flags, " "))
}
