package memory

import (
	"testing"
	"testing/synctest"

	"github.com/bobbin/bobbin/internal/conf"
)

func TestSharesOfA16gExecutor(t *testing.T) {
	layout := NewLayout(16*conf.GiB, 0.6, 0.5)
	for tasks, want := range map[int]string{2: "4.7 GiB 2.4 GiB", 4: "2.4 GiB 1.2 GiB", 8: "1.2 GiB 603.1 MiB"} {
		if got := layout.TaskShare(tasks, 0).String() + " " + layout.TaskShare(tasks, layout.Pool).String(); got != want {
			t.Errorf("%d tasks get %s, want %s", tasks, got, want)
		}
	}
}

func TestTasksEvictTheCacheOnlyDownToItsProtectedSize(t *testing.T) {
	var pool *Pool
	pool = NewPool(Layout{Pool: 100, Protected: 50}, func(bytes int64) int64 {
		pool.ReleaseStorage(bytes)
		return bytes
	})
	task := pool.NewTask()
	if !pool.AcquireStorage(90) || !task.Acquire(t.Context(), 50) {
		t.Fatal("the cache can't borrow, or a task can't take back, free memory")
	}
	if task.Acquire(t.Context(), 1) || pool.AcquireStorage(1) {
		t.Error("a task took protected memory, or the cache took a task's")
	}
	if task.Close(); !pool.AcquireStorage(50) {
		t.Error("a closed task still holds memory")
	}
}

func TestATaskSpillsRatherThanWaitForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(Layout{Pool: 100}, nil)
		if !pool.NewTask().Acquire(t.Context(), 95) || pool.NewTask().Acquire(t.Context(), 20) {
			t.Error("two tasks hold more than the pool, or the first was refused")
		}
	})
}

func TestALateTaskWaitsForItsShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(Layout{Pool: 100}, nil)
		early, late, granted := pool.NewTask(), pool.NewTask(), make(chan bool, 1)
		if !early.Acquire(t.Context(), 95) {
			t.Fatal("a lone task can't have the pool")
		}
		go func() { granted <- late.Acquire(t.Context(), 20) }()
		synctest.Wait()
		if len(granted) > 0 || early.Acquire(t.Context(), 1) {
			t.Fatal("the late task didn't wait, or the early one grew past half")
		}
		if early.Release(95); !<-granted {
			t.Error("the late task was refused after the early one spilled")
		}
	})
}
