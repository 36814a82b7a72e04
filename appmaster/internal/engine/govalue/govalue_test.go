package govalue_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/govalue"
	"github.com/bobbin/bobbin/test/must"
)

func TestStructsComeBackAsTheyWent(t *testing.T) {
	type point struct{ X, Y int32 }
	type row struct {
		Name  string `bobbin:"label"`
		Count *int64
		When  time.Time
		Path  []point
		Tags  map[string]float64
	}
	rows := []row{
		{"a", new(int64(3)), time.Unix(1_700_000_000, 5000).UTC(), []point{{1, 2}, {3, 4}}, map[string]float64{"x": 1.5}},
		{Name: "nulls", When: time.Unix(0, 0).UTC()},
	}
	mapping := must.Get(govalue.Of(reflect.TypeFor[row]()))
	if name := mapping.Schema()[0].Name; name != "label" {
		t.Errorf("the tagged column is named %q", name)
	}
	batch, back := vector.NewBatch(mapping.Schema().Types()), make([]row, len(rows))
	must.Do(mapping.Write(batch, reflect.ValueOf(rows)))
	must.Do(mapping.Read(batch, reflect.ValueOf(back), time.UTC))
	if !reflect.DeepEqual(back, rows) {
		t.Errorf("got %+v, want %+v", back, rows)
	}
	if _, err := govalue.Of(reflect.TypeFor[struct{ Done chan bool }]()); err == nil || !strings.Contains(err.Error(), "Done") {
		t.Errorf("a channel gave the error %v", err)
	}
}

func TestAnExactNameIsMatchedFirst(t *testing.T) {
	for goName, want := range map[string]int{"OrderID": 2, "ORDERID": 1, "UnitPrice": 3, "Other": -1} {
		if got := govalue.Match([]string{"order_id", "orderid", "OrderID", "unit price"}, goName); got != want {
			t.Errorf("%s matches column %d, want %d", goName, got, want)
		}
	}
}
