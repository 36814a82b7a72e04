package main

import (
	"fmt"
	"math"
	"net/url"
	"os"
	"os/exec"
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/relay"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("", &cli.Command{
		Name: "ui", Category: forJobs, Usage: "Open the web pages, signed in", ArgsUsage: "[ID]", Action: interruptible(withClient(openPages)),
		Description: `It prints a link that signs one browser in, at the application ID if one is given, and opens it.
Browsers don't know the cluster's own CA, so unless the managers have rm.web.certificate, this
command checks that CA itself and relays the pages on this machine's loopback until Ctrl-C.`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "no-browser", Usage: "only print the link"},
			cmdline.CountFlag("port", 0, 1, math.MaxUint16-1, "relay on port `N` and the next, as for ssh -L, even if browsers trust the managers"),
			&cli.BoolFlag{Name: "direct", Usage: "link to the leading manager itself, for a browser that has been given the cluster's CA"},
			profileFlag(),
		},
	})
}

func openPages(c *cli.Context, cluster *client.Client) error {
	query := url.Values{}
	if id := c.Args().First(); id != "" {
		if _, err := cluster.Applications.Get(c.Context, &pb.ApplicationRef{Application: id}); err != nil {
			return err
		}
		query.Set("application", id)
	}
	ticket, err := pb.NewMonitoringClient(cluster).CreateTicket(c.Context, &pb.Empty{})
	if err != nil {
		return err
	}
	query.Set("ticket", ticket.Text)
	link := url.URL{Scheme: "https", Host: ticket.WebAddress, Path: "/signin", RawQuery: query.Encode()}
	if c.Bool("direct") || ticket.Trusted && !c.IsSet("port") {
		return showLink(c, link.String())
	}
	relayed, err := relay.Start(c.Context, cluster.Admin, c.Int("port"))
	if err != nil {
		return err
	}
	defer relayed.Close()
	link.Scheme, link.Host = "http", relayed.Address()
	if err := showLink(c, link.String()); err != nil {
		return err
	}
	console.Notef("the link signs one browser in; the pages stay at http://%s until Ctrl-C", link.Host)
	<-c.Context.Done()
	return nil
}

func showLink(c *cli.Context, link string) error {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
	}
	// With no display, xdg-open would use the link up in a text browser.
	if !c.Bool("no-browser") && (opener == "open" || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "") {
		if err := exec.Command(opener, link).Start(); err != nil { //nolint:noctx // The browser outlives this command.
			console.Notef("open the link yourself: %v", err)
		}
	}
	_, err := fmt.Fprintln(console.Stdout, link)
	return err
}
