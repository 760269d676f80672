// Package server starts the process that a benchmark measures, on loopback and in a temporary directory.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

const (
	startTimeout  = time.Minute
	pageTimeout   = 20 * time.Second
	probeInterval = 2 * time.Millisecond // fine enough to time a start

	reservedNodes = 8 // ids from 0; a broker with a higher one gets a port that is merely likely to be free
)

// Counts of allocations, as expvar and Prometheus show them.
var allocationsPattern = regexp.MustCompile(`(?m)(?:"Mallocs":|^headgate_go_memstats_mallocs_total )([0-9.e+]+)`)

// A Server is a process and its surroundings.
type Server struct {
	*process.Process        // nil until Start
	Address          string // where clients connect
	Directory        string
	StartTime        time.Duration // from launch until it served

	cpus         []int
	debugAddress string
	statistics   string // path of the page that counts allocations; empty if this is no Go program of ours
	upgraded     bool   // a successor may be running
}

// New picks the addresses and makes the directory of a server that will run on the given CPUs.
func New(cpus []int) (s *Server, err error) {
	s = &Server{cpus: cpus}
	s.Address, err = process.FreeAddress()
	if err != nil {
		return nil, err
	}
	s.debugAddress, err = process.FreeAddress()
	if err != nil {
		return nil, err
	}
	s.Directory, err = os.MkdirTemp("", "headgate-bench-")
	return s, err
}

// ReserveBrokerPorts moves Address to where the next ports, on which a proxy serves the brokers, are free too.
func (s *Server) ReserveBrokerPorts() (err error) {
	s.Address, err = process.FreeAddresses(1 + reservedNodes)
	return err
}

// Close kills the server and removes its directory.
func (s *Server) Close() {
	if s.upgraded {
		s.killSuccessor()
	}
	if s.Process != nil {
		s.Kill()
	}
	_ = os.RemoveAll(s.Directory) // at worst a temporary directory stays behind
}

// Start runs a program that was told to listen on Address, and waits until it does.
func (s *Server) Start(ctx context.Context, program string, arguments ...string) error {
	return s.start(ctx, exec.Command(program, arguments...), func() error {
		connection, err := net.Dial("tcp", s.Address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// StartBaseline runs one of the programs under bench/servers.
func (s *Server) StartBaseline(ctx context.Context, program string, flags ...string) error {
	s.statistics = "/debug/vars"
	return s.Start(ctx, program, append([]string{"-listen", s.Address, "-debug", s.debugAddress}, flags...)...)
}

// StartHeadgate runs headgate serve, embedded unless there is an upstream, and waits until it is ready. The flags
// come last, so they win.
func (s *Server) StartHeadgate(ctx context.Context, program, upstream string, flags ...string) error {
	s.statistics = "/metrics"
	backEnd := "--data-dir=" + filepath.Join(s.Directory, "data")
	if upstream != "" {
		backEnd = "--upstream=" + upstream
	}
	command := exec.Command(program, append([]string{
		"serve", backEnd, "--listeners=PLAINTEXT://" + s.Address, "--http-listen=" + s.debugAddress, "--http-pprof",
	}, flags...)...)
	// Settings meant for a real deployment must not point the benchmark's server at real data.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HEADGATE_") })
	return s.start(ctx, command, func() error {
		_, err := s.get(ctx, "/readyz", 0)
		return err
	})
}

func (s *Server) start(ctx context.Context, command *exec.Cmd, ready func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// Ctrl-C goes to a whole process group, and a proxy must outlive it for the topic behind it to be removed.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	launched := time.Now()
	started, err := process.Start(command, s.cpus, filepath.Join(s.Directory, "server.log"))
	if err != nil {
		return err
	}
	s.Process = started
	err = s.AwaitEvery(ctx, probeInterval, ready)
	s.StartTime = time.Since(launched)
	return err
}

// Ours reports whether the server has the pages that CountAllocations and Profile read.
func (s *Server) Ours() bool { return s.statistics != "" }

// CountAllocations returns a function that tells how many heap allocations the server has made, less those made to
// tell it. Call it while the server is idle.
func (s *Server) CountAllocations(ctx context.Context) (func() (int64, error), error) {
	var counts [3]int64 // the first answer also pays for setting up
	for index := range counts {
		var err error
		counts[index], err = s.allocations(ctx)
		if err != nil {
			return nil, err
		}
	}
	var overhead int64
	return func() (int64, error) {
		count, err := s.allocations(ctx)
		overhead += counts[2] - counts[1]
		return count - overhead, err
	}, nil
}

func (s *Server) allocations(ctx context.Context) (int64, error) {
	page, err := s.get(ctx, s.statistics, 0)
	if err != nil {
		return 0, err
	}
	match := allocationsPattern.FindSubmatch(page)
	if match == nil {
		return 0, fmt.Errorf("%s has no count of allocations", s.statistics)
	}
	count, err := strconv.ParseFloat(string(match[1]), 64)
	return int64(count), err
}

// Profile returns a CPU profile of the coming seconds.
func (s *Server) Profile(ctx context.Context, seconds int) ([]byte, error) {
	return s.get(ctx, "/debug/pprof/profile?seconds="+strconv.Itoa(seconds), time.Duration(seconds)*time.Second)
}

func (s *Server) get(ctx context.Context, path string, takes time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, takes+pageTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.debugAddress+path, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, strings.TrimSpace(string(page)))
	}
	return page, errors.Join(err, response.Body.Close())
}
