package main

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkdriver"
)

func init() {
	register("", &cli.Command{
		Name: spark.EventsCommand, Hidden: true, Usage: "Send on the event logs that Spark writes in a folder, until standard input ends",
		ArgsUsage: "DIR", Flags: []cli.Flag{profileFlag()}, Action: sendSparkEvents,
	})
}

// sendSparkEvents runs beside a driver, which holds the other end of its standard input. Without a profile, it is in
// the driver's container.
func sendSparkEvents(c *cli.Context) error {
	// What stops the driver mustn't stop this, which has the log's end to send and the folder to remove.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if c.IsSet("profile") {
		_, _ = syscall.Setsid() // It fails only in a process that has a group of its own already.
	}
	dir := c.Args().First()
	finish := func() error { return os.RemoveAll(dir) }
	if cluster, err := connectBesideDriver(c); err != nil {
		console.Notef("warning: this job's stages won't be recorded: %v", err)
	} else {
		defer cluster.Close()
		finish = sparkdriver.SendEvents(dir, cluster.Applications)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end will do.
	return finish()
}

func connectBesideDriver(c *cli.Context) (*client.Client, error) {
	if c.IsSet("profile") {
		profile, err := client.ReadProfile(c.String("profile"))
		if err != nil {
			return nil, err
		}
		return client.Connect(profile)
	}
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return nil, err
	}
	return client.Connect(client.NewProfile(credentials.Cluster, "", credentials.Token))
}
