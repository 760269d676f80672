package settings

import (
	"runtime"
	"testing"
)

func TestAReloadDoesNotTakeTheSpareThreadForACPU(t *testing.T) {
	before := defaults().Reactor.Loops
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(before + 1))
	if after := defaults().Reactor.Loops; after != before || CPUs() != before {
		t.Errorf("%d loops became %d, on %d CPUs", before, after, CPUs())
	}
}
