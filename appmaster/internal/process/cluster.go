package process

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
)

// cluster gets a driver its executors.
type cluster struct {
	*client.Master
	size    settings.Container
	launch  *pb.LaunchSpec
	avoided []string
}

func newCluster(master *client.Master, values settings.Values, program *pb.LaunchSpec) *cluster {
	directory, _ := os.Getwd() // Without one, executors start in their private folders.
	c := &cluster{Master: master, size: values.Executor()}
	env := map[string]string{
		"GOMAXPROCS": strconv.Itoa(c.size.Cores),
		"GOMEMLIMIT": strconv.FormatInt(memoryLimit(c.size), 10),
		// The memory is the executor's whether it uses it or not, so it collects less often than Go would.
		"GOGC": "400",
	}
	maps.Copy(env, values.Prefixed(settings.ExecutorEnvPrefix))
	c.launch = &pb.LaunchSpec{
		Command: program.Command, NodeBobbin: program.NodeBobbin,
		Files: master.Registered.Files, Storage: values.Prefixed(settings.HadoopPrefix),
		Directory: directory, DirectoryOptional: true,
		MemorySetting: cmp.Or(program.MemorySetting, settings.ExecutorMemory.Name),
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.launch.Env = append(c.launch.Env, []byte(name+"="+env[name]))
	}
	return c
}

// memoryLimit leaves half of the overhead for what Go's collector doesn't count.
func memoryLimit(c settings.Container) int64 { return int64(c.Heap + c.OffHeap + c.Overhead/2) }

func (c *cluster) Ask(count int, avoid []string) {
	for _, node := range slices.Concat(c.avoided, avoid) {
		if now := slices.Contains(avoid, node); now != slices.Contains(c.avoided, node) {
			c.Avoid(node, now)
		}
	}
	c.avoided = avoid
	c.Master.Ask(&pb.Ask{Id: 1, Change: int64(count), Absolute: true, Resources: c.size.Amount().Proto()})
}

func (c *cluster) Start(lease *pb.Lease, start *pb.ExecutorStart) {
	encoded, err := proto.Marshal(start)
	if err != nil {
		panic(err) // All its text has been through a protocol buffer before.
	}
	spec := proto.CloneOf(c.launch)
	spec.Label = fmt.Sprint("executor ", start.Executor)
	spec.Env = append(spec.Env, base64.StdEncoding.AppendEncode([]byte(executorVariable+"="), encoded))
	c.Master.Start(lease, spec)
}

func (c *cluster) Release(container string) { c.Master.Release(container) }
