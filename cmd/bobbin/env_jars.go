package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
)

func init() {
	register("", &cli.Command{
		Name: "spark-class-data", Hidden: true, Usage: "Build the class-data archive of this machine's Spark",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "for-nodes", Usage: "also pack one with the jars"}},
		Action: interruptible(func(c *cli.Context) error {
			home, err := sparkenv.FindHome(c.Context)
			if err != nil {
				return err
			}
			archive, err := home.ClassData(c.Bool("for-nodes"))
			if err != nil {
				return err
			}
			return buildClassData(c.Context, archive, false)
		}),
	})
}

// prepareJars sends Spark's jars unless the nodes have them, and names their class-data archive.
func prepareJars(c *cli.Context, setup *sparkenv.Environment, cluster *client.Client) (err error) {
	onNodes := setup.OnThisMachine() && !c.IsSet("spark-on-nodes") || c.Bool("spark-on-nodes")
	archive := prepareClassData(c, setup, !onNodes)
	if archive != nil {
		setup.ClassData = archive.Path
	}
	if onNodes {
		return nil
	}
	var path string
	if setup.BlobHasClassData = archive.ReadyForNodes(); setup.BlobHasClassData {
		path = archive.ForNodes
	} else if path, err = setup.Home.JarsArchive(); err != nil {
		return fmt.Errorf("pack Spark's jars: %w", err)
	}
	shipments := []client.File{{Path: path, Name: "spark-jars.zip"}}
	for _, path := range setup.Home.PythonArchives() {
		shipments = append(shipments, client.File{Path: path, Name: filepath.Base(path)})
	}
	files, err := shipping.Send(c.Context, console, cluster, shipments...)
	if err != nil {
		return err
	}
	setup.JarsBlob, setup.PythonBlobs = files[0].Blob, map[string]string{}
	for _, file := range files[1:] {
		setup.PythonBlobs[file.Name] = file.Blob
	}
	return nil
}

// prepareClassData returns nil to go without. Spark runs without it, so no failure here is fatal.
func prepareClassData(c *cli.Context, setup *sparkenv.Environment, forNodes bool) *sparkenv.ClassData {
	if c.String("class-data") == "off" {
		return nil
	}
	archive, err := setup.Home.ClassData(forNodes)
	switch {
	case err != nil:
		return nil
	case !archive.Wanted():
	case c.String("class-data") == "wait":
		console.Notef("building a class-data archive for this Spark, once")
		err = buildClassData(c.Context, archive, true)
	default:
		console.Notef("building a class-data archive for this Spark in the background, once; later jobs start sooner")
		builder := exec.Command("nice", "-n", "19", setup.Bobbin, "spark-class-data", fmt.Sprint("--for-nodes=", forNodes)) //nolint:noctx // It outlives this command.
		builder.Dir, builder.Env = "/", append(os.Environ(), "SPARK_HOME="+setup.Home.Dir)
		builder.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		err = builder.Start()
	}
	if err != nil {
		console.Notef("warning: %v", err)
	}
	return archive
}

func buildClassData(ctx context.Context, archive *sparkenv.ClassData, wait bool) error {
	bobbin, err := os.Executable()
	if err != nil {
		return err
	}
	return archive.Build(ctx, wait, func(args ...string) *exec.Cmd {
		return child.Stoppable(ctx, bobbin, append([]string{"submit", "--master=local", "--class-data=off"}, args...)...)
	})
}
