package yarnimport

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestIncludesAndVariables(t *testing.T) {
	const file = `<configuration><property name="yarn.scheduler.capacity.root.queues" value="a,b"/>
		<property name="yarn.scheduler.capacity.root.a.capacity" value="30"/>
		<property name="yarn.scheduler.capacity.root.b.capacity" value="70"/></configuration>`
	dir := t.TempDir()
	must.Do(os.WriteFile(dir+"/queues.xml", []byte(strings.Replace(file, "70", "${b.share}", 1)), 0o600))
	got := must.Get(Read(strings.NewReader(`<configuration><xi:include href="queues.xml"/><property name="b.share" value="70"/></configuration>`), dir))
	if want := must.Get(Read(strings.NewReader(file))); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
