package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/scrape"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("admin", &cli.Command{
		Name: "usage", Usage: "Sum the core-hours and memory-hours of each user and queue", Action: withClient(printUsage),
		Description: `It counts what containers held, busy or not, including those that run now and those of
applications that the cluster has forgotten. Months are in UTC.`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "from", Usage: "only from `MONTH` on, as 2027-01"},
			&cli.StringFlag{Name: "to", Usage: "only up to the end of `MONTH`"},
			&cli.StringFlag{Name: "by", Usage: "sum only by `user|queue`"},
			outputFlag(), profileFlag(),
		},
	}, &cli.Command{
		Name: "scrape-token", Usage: "Make a token that only reads metrics, and Prometheus's configuration", Action: withClient(setUpScraper),
		Description: `It writes bobbin.token, bobbin-ca.pem and prometheus.yml, whose two jobs scrape the managers and
every node. "bobbin admin user revoke" of the token's user ends it.`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Required: true, Usage: "write the files in `DIR`"},
			&cli.StringFlag{Name: "user", Value: "prometheus", Usage: "make it for `USER`, who is added if need be"},
			profileFlag(),
		},
	})
}

type usageView struct {
	User           string  `json:"user,omitempty"`
	Queue          string  `json:"queue,omitempty"`
	Applications   int32   `json:"applications"`
	CoreHours      float64 `json:"coreHours"`
	MemoryGiBHours float64 `json:"memoryGibHours"`
}

func printUsage(c *cli.Context, cluster *client.Client) error {
	report, err := pb.NewMonitoringClient(cluster).GetUsage(c.Context, &pb.UsageRequest{From: c.String("from"), To: c.String("to"), By: c.String("by")})
	if err != nil {
		return err
	}
	views := viewAll(report.Usage, func(u *pb.Usage) usageView {
		return usageView{u.User, u.Queue, u.Applications, u.CoreHours, u.MemoryGibHours}
	})
	return printList(c, views, []string{"user", "queue", "applications", "core-hours", "GiB-hours"}, func(u usageView) []any {
		return []any{cmp.Or(u.User, "(all)"), cmp.Or(u.Queue, "(all)"), u.Applications, fmt.Sprintf("%.3f", u.CoreHours), fmt.Sprintf("%.3f", u.MemoryGiBHours)}
	})
}

func setUpScraper(c *cli.Context, cluster *client.Client) error {
	dir := c.String("out")
	if _, err := os.Lstat(filepath.Join(dir, scrape.JobsFile)); err == nil {
		return cmdline.Usagef("%s has a %s already; give a new folder, and copy the two jobs from there", dir, scrape.JobsFile)
	}
	token, err := pb.NewMonitoringClient(cluster).CreateScrapeToken(c.Context, &pb.ScrapeTokenRequest{User: c.String("user")})
	if err != nil {
		return err
	}
	return done(scrape.Write(dir, token), "wrote %s, which expects %s and %s beside it; let Prometheus's account read the token",
		filepath.Join(dir, scrape.JobsFile), scrape.TokenFile, scrape.CAFile)
}
