package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const parentVariable = "PROCESS_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) == "" {
		os.Exit(m.Run())
	}
	child := exec.Command("sh", "-c", "echo started; exec sleep 120")
	child.Stdout = os.Stdout
	if Spawn(child, nil) == nil {
		_ = child.Wait()
	}
}

func start(t *testing.T, cpus []int, script string) *Process {
	p, err := Start(exec.Command("sh", "-c", script), cpus, filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func TestChildDiesWithAKilledParent(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stdout = append(os.Environ(), parentVariable+"=1"), input
	if err := errors.Join(parent.Start(), input.Close(), output.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	_, _ = parent.Process.Kill(), parent.Wait()
	// The pipe ends only when the child, its last writer, is gone.
	if _, err := io.ReadAll(output); err != nil || line != "started\n" {
		t.Errorf("the child said %q, then: %v", line, err)
	}
}

func TestOnlyTheChildIsPinned(t *testing.T) {
	all := CPUs()
	last := all[len(all)-1]
	p := start(t, []int{last}, "grep Cpus_allowed_list /proc/self/status")
	<-p.exited
	if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", last); p.Log() != want {
		t.Errorf("got %q, want %q", p.Log(), want)
	}
	after := make(chan []int, 1)
	spawner() <- func() { after <- CPUs() }
	if got := <-after; !slices.Equal(got, all) {
		t.Errorf("the next child would get CPUs %v, not %v", got, all)
	}
}

func TestEarlyExitQuotesTheLog(t *testing.T) {
	err := start(t, nil, "echo port taken; exit 3").Await(t.Context(), func() error { return errors.New("refused") })
	if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "port taken") {
		t.Errorf("got %v", err)
	}
}

func TestCPUTimeAgreesWithWait(t *testing.T) {
	const enough = 100 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	p := start(t, nil, "while :; do :; done")
	if err := p.Await(ctx, func() error {
		spent, err := CPUTime(p.PID())
		if err == nil && spent < enough {
			return fmt.Errorf("only %s", spent)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	if named, other := ThreadsNamed(p.PID(), "sh").CPUTime(), ThreadsNamed(p.PID(), "java").CPUTime(); named < enough/2 || other != 0 {
		t.Errorf("its thread has %s, and others %s", named, other)
	}
	p.Kill()
	if state := p.command.ProcessState; state.UserTime()+state.SystemTime() < enough-time.Millisecond {
		t.Errorf("wait reports %s and %s", state.UserTime(), state.SystemTime())
	}
}
