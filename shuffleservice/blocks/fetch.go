package blocks

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
)

// Input is an output and where it is. Inputs at the same place must share one *Source.
type Input struct {
	Output
	Source *Source
}

// Request asks for the partitions from From up to, but not including, To.
// It may leave out inputs that are known to have nothing in them.
type Request struct {
	Shuffle  Shuffle
	Inputs   []Input
	From, To int
}

// Block is one or more whole writes to a partition, joined. Data is valid until the callback returns.
type Block struct {
	Output
	Partition int
	Data      []byte
}

// Loss is an input that could not be read.
type Loss struct {
	Input
	// Unreachable means that its source is down or refuses us, so all else there is lost too.
	// Otherwise this one output is missing or corrupt.
	Unreachable bool
	Err         error
}

// FetchError lists every input of a request that could not be read, so that one rerun can rebuild them all.
type FetchError struct {
	Shuffle Shuffle
	Lost    []Loss
}

func (e *FetchError) Error() string {
	first := e.Lost[0]
	text := fmt.Sprintf("cannot fetch the output of map %d (attempt %d) of shuffle %d from %s: %v",
		first.Map, first.Attempt, e.Shuffle.ID, first.Source.Address, first.Err)
	if len(e.Lost) > 1 {
		text += fmt.Sprintf("; %d outputs are lost in all", len(e.Lost))
	}
	return text
}

// Fetch calls each with every block asked for, on the caller's goroutine, after checking its checksum.
// The order is fixed: by input as listed, then by partition, then as written. Sources are read ahead side by side.
//
// It returns the error of each, or of ctx, or a *FetchError. No block is handed over after the first loss.
func (c *Client) Fetch(ctx context.Context, r Request, each func(Block) error) error {
	streams := map[*Source]*stream{}
	for _, input := range r.Inputs {
		s := streams[input.Source]
		if s == nil {
			s = &stream{client: c, source: input.Source}
			streams[input.Source] = s
		}
		s.request.outputs = append(s.request.outputs, input.Output)
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	readCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, s := range streams {
		s.request.shuffle, s.request.from, s.request.to = r.Shuffle, uint32(r.From), uint32(r.To)
		// Each stream has one window being consumed and one being read.
		s.request.window = uint32(min(max(c.config.MaxInFlight/(2*len(streams)), minWindow), maxWindow))
		s.start(readCtx, &readers)
		defer s.release()
	}

	failure := FetchError{Shuffle: r.Shuffle}
	var scratch []byte
	for _, input := range r.Inputs {
		s := streams[input.Source]
		var loss error
		for {
			block, err := s.next(&scratch)
			if errors.Is(err, errEndOfOutput) {
				break
			}
			if err != nil && loss == nil {
				loss = err
			}
			if err != nil && !errors.Is(err, errChecksum) {
				break
			}
			if block.Output = input.Output; loss == nil && failure.Lost == nil {
				if err := each(block); err != nil {
					return err
				}
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if loss != nil {
			failure.Lost = append(failure.Lost, Loss{Input: input, Unreachable: s.err != nil, Err: loss})
		}
	}
	if failure.Lost != nil {
		return &failure
	}
	return nil
}

// copyMemory is small because a copy's blocks arrive in order.
const copyMemory = 1 << 20

// Copy pulls an output into a store under the same name, as when its node is about to go. It checks every block,
// and is safe to repeat. If the output can't be read, the error is a *FetchError.
func (c *Client) Copy(ctx context.Context, shuffle Shuffle, input Input, into *Store) error {
	w := into.Create(shuffle, input.Output, copyMemory)
	defer w.Abort()
	all := Request{Shuffle: shuffle, Inputs: []Input{input}, To: math.MaxInt32}
	if err := c.Fetch(ctx, all, func(b Block) error { return w.Write(b.Partition, b.Data) }); err != nil {
		return err
	}
	_, err := w.Commit()
	return err
}
