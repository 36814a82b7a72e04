package executor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/bobbin/bobbin/appmaster/memory"
	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/must"
)

// testCache has room for three of the blocks that put makes.
type testCache struct {
	*cache
	announced []string
}

const testFrameBytes = 100

func newTestCache(t *testing.T) *testCache {
	c := new(testCache)
	c.cache = newCache(t.TempDir(), func(u *pb.BlockUpdate) {
		c.announced = append(c.announced, fmt.Sprintf("%d/%d %v", u.Block.Dataset, u.Block.Partition, u.Place))
	})
	c.pool = memory.NewPool(memory.Layout{Pool: 3 * 2 * testFrameBytes}, c.evict)
	return c
}

func contentOf(id task.Block) []byte {
	return bytes.Repeat([]byte{byte(id.Dataset), byte(id.Partition)}, testFrameBytes)
}

func (c *testCache) put(id task.Block, disk bool) {
	w := c.fill(id, disk)
	for frame := range slices.Chunk(contentOf(id), testFrameBytes) {
		must.Do(w.Write(frame))
	}
	must.Do(w.Commit())
}

func (c *testCache) has(id task.Block) (bool, error) {
	var read []byte
	found, err := c.read(id, func(frame []byte, _ bool) error {
		read = append(read, frame...)
		return nil
	})
	return found && bytes.Equal(read, contentOf(id)), err
}

func (c *testCache) wantAnnounced(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(c.announced, want) {
		t.Errorf("the driver was told %q, want %q", c.announced, want)
	}
	c.announced = nil
}

func block(dataset task.Dataset, partition int32) task.Block {
	return task.Block{Dataset: dataset, Partition: partition}
}

func TestABlockEvictsTheLeastRecentlyUsedOfOtherDatasets(t *testing.T) {
	c := newTestCache(t)
	for partition := range int32(4) {
		c.put(block(1, partition), false)
	}
	c.wantAnnounced(t, "1/0 PLACE_MEMORY", "1/1 PLACE_MEMORY", "1/2 PLACE_MEMORY")
	if !must.Get(c.has(block(1, 0))) {
		t.Error("the first block doesn't read back")
	}
	c.put(block(2, 0), false)
	c.wantAnnounced(t, "1/1 PLACE_GONE", "2/0 PLACE_MEMORY")
}

func TestAnEvictedBlockIsReadFromDiskUntilItIsDamaged(t *testing.T) {
	c, id := newTestCache(t), block(1, 0)
	c.put(id, true)
	if freed := c.evict(1); freed != 2*testFrameBytes || !must.Get(c.has(id)) {
		t.Errorf("%d bytes were freed, or the block doesn't read back", freed)
	}
	path := c.blocks[id].file
	stored := must.Get(os.ReadFile(path))
	stored[len(stored)-1]++
	must.Do(os.WriteFile(path, stored, 0o600))
	if _, err := c.has(id); !errors.As(err, new(*fetchError)) {
		t.Errorf("reading a damaged block gave %v", err)
	}
	c.wantAnnounced(t, "1/0 PLACE_MEMORY", "1/0 PLACE_DISK", "1/0 PLACE_GONE")
}

func TestADroppedDatasetKeepsNoMemory(t *testing.T) {
	c := newTestCache(t)
	c.put(block(1, 0), false)
	c.drop(1)
	c.put(block(1, 1), false) // by a task that was still running
	c.wantAnnounced(t, "1/0 PLACE_MEMORY", "1/0 PLACE_GONE")
	if !c.pool.AcquireStorage(3 * 2 * testFrameBytes) {
		t.Error("the pool is not empty")
	}
}
