package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

// queryFile takes a native.SQL to a cluster-mode driver.
const queryFile = "bobbin-sql.json"

// SQL runs a query's statements, or with shell set those that the user types.
func (l Launcher) SQL(ctx context.Context, query native.SQL, shell bool, values settings.Values) error {
	if err := native.CheckSettings(values); err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	delete(values, settings.Engine.Name)
	work := query.Run
	if shell {
		values, work = native.Interactive(values), query.Shell
	}
	job, err := l.planNative("sql", values)
	if err != nil {
		return err
	} else if shell && !inClientMode(job.values) {
		return cmdline.Usagef("the shell needs client mode; for cluster mode give a query, or -f FILE")
	}
	job.work, job.args, job.texts = work, []string{sqlKind}, []string{query.Text}
	for _, table := range query.Tables {
		job.texts = append(job.texts, table.Path)
	}
	job.driverFile = func(ctx context.Context, cluster *client.Client) (*pb.LocalResource, error) {
		encoded, err := json.Marshal(query)
		if err != nil {
			return nil, err
		}
		return cluster.Upload(ctx, queryFile, bytes.NewReader(encoded), nil)
	}
	return l.runNative(ctx, job, settings.NativeEngine)
}

// shippedSQL is the work of a cluster-mode driver.
func shippedSQL(out *console.Console) (native.Work, error) {
	out.Reword = native.WithOptionFlags
	var query native.SQL
	encoded, err := os.ReadFile(filepath.Join(os.Getenv("BOBBIN_SCRATCH"), queryFile))
	if err == nil {
		err = json.Unmarshal(encoded, &query)
	}
	return query.Run, err
}
