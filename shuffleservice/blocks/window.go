package blocks

import (
	"errors"
	"io/fs"
)

// windowWriter produces one window of a fetch's stream.
type windowWriter struct {
	buffer []byte
	// flush empties a full buffer. Without it, the buffer must hold the whole window.
	flush func() error
	room  int
	index indexReader
	err   error // From flush.
}

// itemRoom is kept free so that an item's header, or the reason for a loss, never straddles two windows.
const itemRoom = itemHeaderSize + maxMessageSize

func (w *windowWriter) write(store *Store, r *fetchRequest) (progress, error) {
	w.room, w.err = int(r.window), nil
	at := progress{cursor: r.cursor}
	for _, output := range r.outputs {
		if w.room < 2*itemRoom {
			break
		}
		finished, err := w.writeOutput(store, r, output, &at.cursor)
		if err != nil && at.cursor.sent > 0 {
			// In the middle of a block the client would take an item for data.
			return progress{finished: at.finished + 1, cut: true}, w.err
		}
		if err != nil {
			w.writeLoss(err)
		} else if finished {
			w.writeHeader(itemEnd, entry{})
		} else {
			break
		}
		at = progress{finished: at.finished + 1}
	}
	return at, w.err
}

func (w *windowWriter) writeOutput(store *Store, r *fetchRequest, output Output, at *cursor) (finished bool, err error) {
	key := fileKey{store.id, r.shuffle, output}
	open, err := openFiles.Get(key, func() (*outputFile, error) { return store.open(r.shuffle, output) })
	if err == nil {
		defer openFiles.Release(open)
		w.index.reset(open.Value)
		finished, err = w.writeBlocks(r, at)
	}
	if err != nil {
		openFiles.Forget(key)
	}
	return finished, err
}

func (w *windowWriter) writeBlocks(r *fetchRequest, at *cursor) (finished bool, err error) {
	first, err := w.index.search(r.from)
	if err != nil {
		return false, err
	}
	for position := first + int(at.blocks); position < w.index.file.entries; position++ {
		e, err := w.index.at(position)
		if err != nil {
			return false, err
		}
		if e.partition >= r.to {
			break
		}
		if w.room < 2*itemRoom || w.err != nil {
			return false, nil
		}
		if at.sent == 0 {
			w.writeHeader(itemBlock, e)
			at.sent = 1
		}
		for at.sent <= e.length {
			if w.room <= itemRoom || w.err != nil {
				return false, nil
			}
			part := w.reserve(1, min(int(e.length-at.sent+1), w.room-itemRoom))
			if err := w.index.file.read(part, e.offset+int64(at.sent-1)); err != nil {
				return false, err
			}
			at.sent += uint32(len(part))
		}
		*at = cursor{blocks: at.blocks + 1}
	}
	return true, nil
}

func (w *windowWriter) writeHeader(kind uint32, e entry) {
	appendUint32s(w.reserve(itemHeaderSize, itemHeaderSize)[:0], kind, e.partition, e.length, e.checksum)
}

func (w *windowWriter) writeLoss(err error) {
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the file is missing")
	}
	reason := message(err)
	w.writeHeader(itemLost, entry{length: uint32(len(reason))})
	copy(w.reserve(len(reason), len(reason)), reason)
}

// reserve extends the buffer by at least least and at most most bytes, and returns them.
func (w *windowWriter) reserve(least, most int) []byte {
	if cap(w.buffer)-len(w.buffer) < least {
		w.err = errors.Join(w.err, w.flush())
	}
	start := len(w.buffer)
	w.buffer = w.buffer[:min(start+most, cap(w.buffer))]
	w.room -= len(w.buffer) - start
	return w.buffer[start:]
}
