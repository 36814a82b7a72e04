package packed

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
)

var anyID = rapid.Custom(func(t *rapid.T) string {
	return ids.Container{
		Application: ids.Application{Cluster: rapid.Int64Min(0).Draw(t, "cluster"), Sequence: rapid.Int32Min(0).Draw(t, "application")},
		Attempt:     rapid.Int32Min(0).Draw(t, "attempt"), Epoch: rapid.Int64Min(0).Draw(t, "epoch"), Sequence: rapid.Int64Min(0).Draw(t, "sequence"),
	}.String()
})

func TestPackedGrantsReadAsPlainOnesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hello, named := new(pb.Hello), 0
		for _, id := range rapid.SliceOfDistinct(anyID, rapid.ID).Draw(t, "ids") {
			n := rapid.SliceOfN(rapid.Int64(), 9, 9).Draw(t, "numbers")
			grant := &pb.Grant{
				Container: id, Resources: &pb.Resources{Cores: n[0], MemoryMib: n[1]}, Ask: n[2], TimeLimitMs: n[3], GrantedMs: n[4],
				Priority: int32(n[5]), Master: n[6] > 0, Gang: n[7] > 0,
			}
			if hello.Grants = append(hello.Grants, grant); n[8]%4 == 1 {
				grant.Resources.Named = map[string]int64{"gpu": 1}
				named++
			}
		}
		read := func() map[ids.Container]Grant {
			all := map[ids.Container]Grant{}
			if err := EachGrant(hello, func(g Grant) { all[g.Container] = g }); err != nil {
				t.Fatal(err)
			}
			return all
		}
		want := read()
		if PackGrants(hello); len(hello.Grants) != named || !reflect.DeepEqual(read(), want) {
			t.Fatalf("read %v with %d left plain; want %v with %d", read(), len(hello.Grants), want, named)
		}
	})
}

func TestHeldContainersReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := rapid.MapOf(anyID, rapid.String()).Draw(t, "held"), map[string]string{}
		register := &pb.Register{Held: want}
		PackRegister(register)
		err := EachHeld(register.PackedHeld, func(id ids.Container, node []byte) { got[id.String()] = string(node) })
		if err != nil || register.Held != nil || !maps.Equal(got, want) {
			t.Fatalf("read %v, %v; want %v", got, err, want)
		}
	})
}

func TestAListThatIsCutShortIsRefused(t *testing.T) {
	const id = "container_e01_1767225600000_0001_01_000002"
	hello, register := &pb.Hello{Grants: []*pb.Grant{{Container: id}}}, &pb.Register{Held: map[string]string{id: "node"}}
	PackGrants(hello)
	PackRegister(register)
	for size := 1; size < len(hello.PackedGrants); size++ {
		if EachGrant(&pb.Hello{PackedGrants: hello.PackedGrants[:size]}, func(Grant) {}) == nil {
			t.Errorf("%d bytes of a grant were taken", size)
		}
	}
	for size := 1; size < len(register.PackedHeld); size++ {
		if EachHeld(slices.Clip(register.PackedHeld[:size]), func(ids.Container, []byte) {}) == nil {
			t.Errorf("%d bytes of a held container were taken", size)
		}
	}
}
