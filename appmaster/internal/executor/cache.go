package executor

import (
	"container/list"
	"os"
	"sync"

	"github.com/bobbin/bobbin/appmaster/memory"
	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

// cache holds blocks in the pool's storage memory, or on disk. The least recently used are evicted first.
type cache struct {
	pool     *memory.Pool
	dir      string
	announce func(*pb.BlockUpdate)

	mu       sync.Mutex
	blocks   map[task.Block]*cachedBlock
	inMemory list.List // of *cachedBlock, least recently used first
	dropped  map[task.Dataset]bool
}

type cachedBlock struct {
	id      task.Block
	disk    bool // it may be kept on disk
	bytes   int64
	frames  [][]byte // while in memory
	file    string   // while on disk
	place   *list.Element
	readers int
}

func newCache(dir string, announce func(*pb.BlockUpdate)) *cache {
	return &cache{dir: dir, announce: announce, blocks: map[task.Block]*cachedBlock{}, dropped: map[task.Dataset]bool{}}
}

// changed is called with the lock held, so the driver hears of changes in their order.
func (c *cache) changed(b *cachedBlock, place pb.BlockUpdate_Place) {
	c.announce(&pb.BlockUpdate{Block: &pb.CachedBlock{Dataset: int32(b.id.Dataset), Partition: b.id.Partition}, Place: place, Bytes: b.bytes})
}

// add takes over a block and the memory or file that holds it.
func (c *cache) add(b *cachedBlock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dropped[b.id.Dataset] {
		c.free(b)
		return
	}
	if older := c.blocks[b.id]; older != nil {
		c.free(older)
	}
	c.blocks[b.id] = b
	if b.file != "" {
		c.changed(b, pb.BlockUpdate_PLACE_DISK)
		return
	}
	b.place = c.inMemory.PushBack(b)
	c.changed(b, pb.BlockUpdate_PLACE_MEMORY)
}

// free gives back a block's memory or file. Readers keep what they have.
func (c *cache) free(b *cachedBlock) {
	if b.place != nil {
		c.inMemory.Remove(b.place)
	}
	if b.file != "" {
		_ = os.Remove(b.file) // What is left goes with the container.
	} else if b.frames != nil {
		c.pool.ReleaseStorage(b.bytes)
	}
	b.place, b.frames, b.file = nil, nil, ""
}

func (c *cache) remove(b *cachedBlock) {
	c.free(b)
	if c.blocks[b.id] == b {
		delete(c.blocks, b.id)
		c.changed(b, pb.BlockUpdate_PLACE_GONE)
	}
}

// drop removes a dataset's blocks, and any that running tasks go on to fill.
func (c *cache) drop(dataset task.Dataset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropped[dataset] = true
	for id, b := range c.blocks {
		if id.Dataset == dataset {
			c.remove(b)
		}
	}
}

func (c *cache) read(id task.Block, each func(frame []byte, disk bool) error) (found bool, err error) {
	b, frames, file := c.open(id)
	if b == nil {
		return false, nil
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		b.readers--
		if _, damaged := err.(*fetchError); damaged && file != nil { //nolint:errorlint // Not one that each passes on from further down.
			c.remove(b)
		}
	}()
	if file != nil {
		defer file.Close()
		return true, readFrames(file, b.bytes, func(frame []byte) error { return each(frame, b.disk) })
	}
	for _, frame := range frames {
		if err := each(frame, b.disk); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (c *cache) open(id task.Block) (b *cachedBlock, frames [][]byte, file *os.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b = c.blocks[id]; b == nil {
		return nil, nil, nil
	}
	if b.place != nil {
		c.inMemory.MoveToBack(b.place)
	} else if b.file != "" {
		var err error
		if file, err = os.Open(b.file); err != nil {
			c.remove(b)
			return nil, nil, nil
		}
	}
	b.readers++
	return b, b.frames, file
}

// evict frees memory for execution.
func (c *cache) evict(bytes int64) (freed int64) {
	for freed < bytes {
		one, ok := c.evictOne(func(*cachedBlock) bool { return true })
		if !ok {
			break
		}
		freed += one
	}
	return freed
}

// reserve takes memory for a block, evicting only other datasets: one too big to fit would otherwise evict each of its
// blocks just before the next scan wants it.
func (c *cache) reserve(dataset task.Dataset, bytes int64) bool {
	for !c.pool.AcquireStorage(bytes) {
		if _, ok := c.evictOne(func(b *cachedBlock) bool { return b.id.Dataset != dataset }); !ok {
			return false
		}
	}
	return true
}

func (c *cache) evictOne(eligible func(*cachedBlock) bool) (freed int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for place := c.inMemory.Front(); place != nil; place = place.Next() {
		// Evicting a block that is being read would free nothing.
		if b := place.Value.(*cachedBlock); b.readers == 0 && eligible(b) {
			if !b.disk || !c.moveToDisk(b) {
				c.remove(b)
			}
			return b.bytes, true
		}
	}
	return 0, false
}

// moveToDisk lets go of the lock while it writes.
func (c *cache) moveToDisk(b *cachedBlock) bool {
	c.inMemory.Remove(b.place)
	b.place = nil
	frames := b.frames
	c.mu.Unlock()
	file := createFrameFile(c.dir, frames)
	path, err := file.finish()
	c.mu.Lock()
	if err != nil {
		return false
	}
	c.free(b)
	b.file = path
	if c.blocks[b.id] != b {
		return false
	}
	c.changed(b, pb.BlockUpdate_PLACE_DISK)
	return true
}
