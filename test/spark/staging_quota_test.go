package spark_test

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/test/cluster"
)

func TestStagingCountsAgainstItsUsersQuota(t *testing.T) {
	c := cluster.Start(t, "--nodes", "1", "--set", "rm.userBlobSpace=4m")
	stage := func(u user, content string) string {
		return u.web("PUT", "/webhdfs/v1/staging/"+yarnwire.ApplicationText(u.newID())+"/data?op=CREATE&data=true", content)
	}
	careless, tidy := userOf(t, c.AddUser("careless")), userOf(t, c.AddUser("tidy"))
	wantText(t, stage(careless, strings.Repeat("a", 3<<20)), "201")
	wantText(t, stage(careless, strings.Repeat("b", 20<<20)), "careless is at their quota of 4 MiB")
	wantText(t, stage(tidy, strings.Repeat("b", 3<<20)), "201")
}
