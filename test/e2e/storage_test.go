package e2e

import (
	"errors"
	"os"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
)

func TestRevenueJobReadsEveryStorage(t *testing.T) {
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		store := storage.New(config)
		orders, err := os.ReadFile(cluster.Root(ordersFile))
		if err = errors.Join(err, store.WriteFile(t.Context(), root+"/orders.csv", orders), store.Close()); err != nil {
			t.Fatal(err)
		}
		args := []string{"submit", "--deploy-mode", "cluster"}
		for key, value := range config.Hadoop {
			args = append(args, "--conf", "spark.hadoop."+key+"="+value)
		}
		wantRevenue(t, cluster.Shared(t).Must(append(args, cluster.Job(t, "examples/revenue"), root+"/*.csv")...).Stdout)
	})
}
