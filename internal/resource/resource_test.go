package resource

import "testing"

func TestParse(t *testing.T) {
	got, err := Parse("Cores=8, memory=1.5g,gpu=2")
	if want := "8 cores, 1.5 GiB, 2 gpu"; err != nil || got.String() != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
	for _, text := range []string{"", "cores", "cores=1.5", "cores=-1", "memory=lots", "g pu=1", "cores=9999999999999"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestArithmeticLeavesItsOperandsAlone(t *testing.T) {
	one := Amount{Cores: 1, MemoryMiB: 512, Named: map[string]int64{GPU: 1}}
	three := one.Add(one.Times(2))
	if one.Named[GPU] != 1 || three.Named[GPU] != 3 || !three.Sub(one).Sub(one).Equal(one) {
		t.Errorf("one is %v and three %v", one, three)
	}
	if !one.FitsIn(three) || one.FitsIn(Amount{Cores: 9, MemoryMiB: 9999}) {
		t.Error("a GPU fits only where there is one")
	}
}
