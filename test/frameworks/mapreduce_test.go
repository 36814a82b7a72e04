package frameworks_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

func TestTeragen(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "2")
	u := hadoop.NewUser(t, c.Shell)
	r := u.Start("hadoop", "jar", hadoop.Jar(t, "hadoop-mapreduce-examples"), "teragen", "1000", "out").Wait()
	t.Log(r, c.Run("app", "status", r.ApplicationID()), c.Run("app", "logs", r.ApplicationID()))
	t.Log(must.Get(os.Stat(filepath.Join(u.Dir, "out/part-m-00001"))).Size())
}
