package format

import (
	"encoding/binary"
	"os"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

const maxWaitingBytes = 16 << 20

// folderRows sorts a task's rows into key=value folders. They wait until the task has seen them all, in memory and then
// on local disk, so that each folder gets one file and only one is written at a time.
type folderRows struct {
	write *write
	env   *task.Env
	all   []*waitingRows
	byKey map[string]*waitingRows

	waiting *vector.Batch // the stored columns of the rows in memory
	bytes   int64
	taken   *vector.Batch

	spill   *os.File
	spilled int64
	frames  []byte
}

// waitingRows are those of one folder.
type waitingRows struct {
	folder  string
	spilled []extent // frames
	rows    []int32  // of the waiting batch, which come after those
}

type extent struct{ offset, size int64 }

func newFolderRows(w *write, env *task.Env) *folderRows {
	types := w.storedSchema().Types()
	return &folderRows{write: w, env: env, byKey: map[string]*waitingRows{}, waiting: vector.NewBatch(types), taken: vector.NewBatch(types)}
}

func (f *folderRows) add(batch *vector.Batch) error {
	var key []byte
	for row := range batch.Len {
		key = key[:0]
		for _, column := range f.write.Keys {
			key = appendKey(key, batch.Columns[column], row)
		}
		group := f.byKey[string(key)]
		if group == nil {
			group = &waitingRows{folder: f.folderOf(batch, row)}
			f.byKey[string(key)], f.all = group, append(f.all, group)
		}
		group.rows = append(group.rows, int32(f.waiting.Len+row))
	}
	stored := &vector.Batch{Len: batch.Len}
	for _, column := range f.write.Stored {
		stored.Columns = append(stored.Columns, batch.Columns[column])
	}
	f.waiting.Append(stored, nil)
	if f.bytes += stored.DataSize(); f.bytes > maxWaitingBytes {
		return f.spillAll()
	}
	return nil
}

// appendKey tells values apart more cheaply than their folders' names do.
func appendKey(key []byte, v *vector.Vector, row int) []byte {
	start := len(key)
	switch {
	case v.IsNull(row):
	case len(v.Ints) > 0 && v.Type.Kind != vector.KindDecimal:
		key = binary.LittleEndian.AppendUint64(key, uint64(v.Ints[row]))
	default:
		key = v.AppendText(key, row)
	}
	return binary.LittleEndian.AppendUint32(key, uint32(len(key)-start))
}

func (f *folderRows) folderOf(batch *vector.Batch, row int) string {
	var folder []byte
	zone := settings.TimeZone.Get(f.env.Settings)
	for _, column := range f.write.Keys {
		folder = append(appendFolder(folder, f.write.Schema[column].Name, batch.Columns[column], row, zone), '/')
	}
	return string(folder)
}

func (f *folderRows) spillAll() error {
	if f.spill == nil {
		dir, err := f.env.Scratch()
		if err == nil {
			f.spill, err = os.CreateTemp(dir, "folders-")
		}
		if err != nil {
			return err
		}
	}
	var encoder vector.Encoder
	f.frames = f.frames[:0]
	for _, group := range f.all {
		for rows := range slices.Chunk(group.rows, vector.BatchRows) {
			start := len(f.frames)
			f.frames = encoder.Encode(f.frames, f.waiting, rows)
			group.spilled = append(group.spilled, extent{f.spilled + int64(start), int64(len(f.frames) - start)})
		}
		group.rows = nil
	}
	f.waiting.Reset()
	f.env.Metrics.SpillMemoryBytes += f.bytes
	f.env.Metrics.SpillDiskBytes += int64(len(f.frames))
	f.bytes, f.spilled = 0, f.spilled+int64(len(f.frames))
	_, err := f.spill.Write(f.frames)
	return err
}

// take hands a folder's rows to emit, in the order that they came.
func (f *folderRows) take(group *waitingRows, emit func(*vector.Batch) error) error {
	var decoder vector.Decoder
	for _, frame := range group.spilled {
		f.frames = vector.Sized(f.frames, int(frame.size))
		if _, err := f.spill.ReadAt(f.frames, frame.offset); err != nil {
			return err
		}
		f.taken.Reset()
		decoder.Decode(f.taken, f.frames, nil)
		if err := emit(f.taken); err != nil {
			return err
		}
	}
	for rows := range slices.Chunk(group.rows, vector.BatchRows) {
		f.taken.Reset()
		f.taken.Append(f.waiting, rows)
		if err := emit(f.taken); err != nil {
			return err
		}
	}
	return nil
}

func (f *folderRows) close() { _ = f.spill.Close() } // The file goes with the task's scratch folder.
