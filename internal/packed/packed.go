// Package packed lists containers compactly. After a failover the leader is told of every container twice, by its node
// and by its app master, and a million messages with ids in text take seconds to write and to read.
//
// A list is rows of numbers. Each is a signed varint, less the number above it. A row starts with the id: the application's two
// numbers, the attempt, the epoch and the sequence. A grant's goes on with its cores, memory, ask, time limit, time of granting,
// priority and flags. A held container's goes on with the length of its node's name, and that name follows the row.
package packed

import (
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	idColumns    = 5
	heldColumns  = idColumns + 1
	grantColumns = idColumns + 7

	masterFlag, gangFlag = 1, 2
)

var errMalformed = errors.New("the packed list of containers is malformed")

// row is the last that was written or read.
type row [grantColumns]int64

func (r *row) write(list []byte, id ids.Container, more ...int64) []byte {
	next := row{id.Application.Cluster, int64(id.Application.Sequence), int64(id.Attempt), id.Epoch, id.Sequence}
	for i := range idColumns + copy(next[idColumns:], more) {
		list = binary.AppendVarint(list, next[i]-r[i])
	}
	*r = next
	return list
}

func (r *row) read(list []byte, columns int) (rest []byte, ok bool) {
	for i := range columns {
		change, size := binary.Varint(list)
		if size <= 0 {
			return nil, false
		}
		r[i], list = r[i]+change, list[size:]
	}
	return list, true
}

func (r *row) id() ids.Container {
	return ids.Container{Application: ids.Application{Cluster: r[0], Sequence: int32(r[1])}, Attempt: int32(r[2]), Epoch: r[3], Sequence: r[4]}
}

// Grant is what a new leader needs to know of one.
type Grant struct {
	Container                   ids.Container
	Shape                       resource.Amount
	Ask, TimeLimitMs, GrantedMs int64
	Priority                    int32
	Master, Gang                bool
}

// PackGrants moves a hello's grants to its packed list, but for those with named resources.
func PackGrants(hello *pb.Hello) {
	var last row
	list := make([]byte, 0, 2*grantColumns*len(hello.Grants))
	hello.Grants = slices.DeleteFunc(hello.Grants, func(g *pb.Grant) bool {
		id, err := ids.ParseContainer(g.Container)
		if err != nil || len(g.Resources.GetNamed()) > 0 {
			return false
		}
		var flags int64
		if g.Master {
			flags |= masterFlag
		}
		if g.Gang {
			flags |= gangFlag
		}
		list = last.write(list, id, g.Resources.GetCores(), g.Resources.GetMemoryMib(), g.Ask, g.TimeLimitMs, g.GrantedMs, int64(g.Priority), flags)
		return true
	})
	hello.PackedGrants = list
}

// EachGrant visits all that an agent holds, packed or not. It stops at one that is malformed.
func EachGrant(hello *pb.Hello, visit func(Grant)) error {
	for _, g := range hello.Grants {
		id, err := ids.ParseContainer(g.Container)
		if err != nil {
			return err
		}
		visit(Grant{id, resource.FromProto(g.Resources), g.Ask, g.TimeLimitMs, g.GrantedMs, g.Priority, g.Master, g.Gang})
	}
	var r row
	for list := hello.PackedGrants; len(list) > 0; {
		var ok bool
		if list, ok = r.read(list, grantColumns); !ok {
			return errMalformed
		}
		n := r[idColumns:]
		visit(Grant{r.id(), resource.Amount{Cores: n[0], MemoryMiB: n[1]}, n[2], n[3], n[4], int32(n[5]), n[6]&masterFlag != 0, n[6]&gangFlag != 0})
	}
	return nil
}

// PackHeld lists containers and their nodes.
func PackHeld(held iter.Seq2[string, string]) (list []byte, _ error) {
	var last row
	for text, node := range held {
		id, err := ids.ParseContainer(text)
		if err != nil {
			return nil, err
		}
		list = append(last.write(list, id, int64(len(node))), node...)
	}
	return list, nil
}

// EachHeld undoes PackHeld. It stops at a row that is malformed.
func EachHeld(list []byte, visit func(id ids.Container, node []byte)) error {
	var r row
	for ; len(list) > 0; list = list[r[idColumns]:] {
		var ok bool
		if list, ok = r.read(list, heldColumns); !ok || uint64(r[idColumns]) > uint64(len(list)) {
			return errMalformed
		}
		visit(r.id(), list[:r[idColumns]])
	}
	return nil
}

// PackRegister moves a registration's containers to its packed list.
func PackRegister(register *pb.Register) {
	if list, err := PackHeld(maps.All(register.Held)); err == nil {
		register.Held, register.PackedHeld = nil, list
	}
}
