package resource

import pb "github.com/bobbin/bobbin/proto"

// FromProto reads r, which may be nil.
func FromProto(r *pb.Resources) Amount {
	return Amount{Cores: r.GetCores(), MemoryMiB: r.GetMemoryMib(), Named: r.GetNamed()}
}

// Proto returns a as the protocols carry it.
func (a Amount) Proto() *pb.Resources {
	return &pb.Resources{Cores: a.Cores, MemoryMib: a.MemoryMiB, Named: a.Named}
}
