// Package frameworks_test runs YARN's frameworks, unmodified, on real clusters. It needs root, Java and $BOBBIN_TEST_FRAMEWORKS.
package frameworks_test

import (
	"testing"

	"github.com/bobbin/bobbin/test/hadoop"
)

func TestMain(m *testing.M) { hadoop.Main(m) }
