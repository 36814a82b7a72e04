package sparkapi

import (
	"fmt"
	"os"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/filecache"
	"github.com/bobbin/bobbin/shuffleservice/internal/appfiles"
)

var openFiles = filecache.New[fileKey, *blockFile]()

// source is a map task's output, or a partition of a cached RDD, whose id is then in shuffle.
type source struct {
	cached  bool
	shuffle int32
	id      int64
}

type fileKey struct {
	executor string
	source
}

// blockFile is a source's data. A map output also has an index: the offset of each partition, and of the end.
type blockFile struct {
	*os.File
	size  int64
	index appfiles.Index
}

func (e *executor) openFile(name string) (*os.File, int64, error) {
	folder := e.folderOf(name)
	return beneath.Open(folder.disk, folder.path+"/"+name)
}

func (e *executor) open(s source) (f *blockFile, err error) {
	f = new(blockFile)
	if s.cached {
		f.File, f.size, err = e.openFile(fmt.Sprintf("rdd_%d_%d", s.shuffle, s.id))
		return f, err
	}
	name := fmt.Sprintf("shuffle_%d_%d_0", s.shuffle, s.id)
	index, size, err := e.openFile(name + ".index")
	if err != nil {
		return nil, err
	}
	f.index, err = appfiles.KeepIndex(index, size, 8)
	if err == nil {
		f.File, f.size, err = e.openFile(name + ".data")
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func (f *blockFile) Close() error {
	f.index.Close()
	return f.File.Close()
}

// offset returns -1 for a partition that the index lacks.
func (f *blockFile) offset(partition int32) int64 {
	var entry [8]byte
	if _, err := f.index.ReadAt(entry[:], 8*int64(partition)); err != nil {
		return -1
	}
	return int64(be.Uint64(entry[:]))
}

func (f *blockFile) find(c chunk) (offset, size int64, err error) {
	if c.cached {
		return 0, f.size, nil
	}
	start, end := f.offset(c.from), f.offset(c.to)
	if start < 0 || end < start || end > f.size {
		return 0, 0, fmt.Errorf("%s lacks partitions %d to %d, or is cut short", f.Name(), c.from, c.to-1)
	}
	return start, end - start, nil
}
