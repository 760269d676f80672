package harness

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Get fetches a path from the server's HTTP port.
func (s *Server) Get(path string) (status int, body string) {
	s.t.Helper()
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + s.HTTP + path)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

// WaitUntilReady waits for /readyz to succeed.
func (s *Server) WaitUntilReady() {
	s.t.Helper()
	Eventually(s.t, "/readyz", func() bool {
		status, _ := s.Get("/readyz")
		return status == http.StatusOK
	})
}

// Metric sums the series of a metric that have all the labels, each written as
// in `listener="PLAINTEXT"`. With no such series the sum is 0.
func (s *Server) Metric(name string, labels ...string) float64 {
	s.t.Helper()
	if !strings.HasPrefix(name, "headgate_") {
		s.t.Fatalf("there is no metric %s: all start with headgate_, those of Go too", name)
	}
	_, body := s.Get("/metrics")
	sum := 0.0
	for line := range strings.Lines(body) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		named := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if !named || slices.ContainsFunc(labels, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			s.t.Fatal(err)
		}
		sum += value
	}
	return sum
}

// PID returns the id of the current process.
func (s *Server) PID() int { return cmp.Or(s.successor, s.process.Process.Pid) }

// ResidentBytes returns the process's resident memory.
func (s *Server) ResidentBytes() int64 {
	s.t.Helper()
	if runtime.GOOS == "linux" {
		return s.statusBytes("VmRSS:")
	}
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(s.PID())).Output()
	if err != nil {
		s.t.Fatal(err)
	}
	return s.parseKibibytes(string(output))
}

// PeakResidentBytes returns the most resident memory that the process has had.
// Only Linux keeps that figure; elsewhere it is the present one.
func (s *Server) PeakResidentBytes() int64 {
	s.t.Helper()
	if runtime.GOOS == "linux" {
		return s.statusBytes("VmHWM:")
	}
	return s.ResidentBytes()
}

func (s *Server) statusBytes(field string) int64 {
	s.t.Helper()
	status, err := os.ReadFile("/proc/" + strconv.Itoa(s.PID()) + "/status")
	if err != nil {
		s.t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), field)
	number, _, _ := strings.Cut(rest, "kB")
	return s.parseKibibytes(number)
}

func (s *Server) parseKibibytes(text string) int64 {
	s.t.Helper()
	kibibytes, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		s.t.Fatal(err)
	}
	return kibibytes << 10
}

// Goroutines returns how many goroutines the server has, those of the scrape included.
func (s *Server) Goroutines() int {
	s.t.Helper()
	count := int(s.Metric("headgate_go_goroutines"))
	if count == 0 {
		s.t.Fatal("the server reports no goroutine count")
	}
	return count
}
