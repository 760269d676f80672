package settings

import (
	"cmp"
	"math"

	"golang.org/x/sys/unix"
)

// Descriptors shares out the process's limit on open files, so that no kind of connection can take what another
// kind or the log needs.
type Descriptors struct {
	Data     int // for the data plane's reactor, with its connections to brokers
	Control  int // for the control plane's reactor
	HTTP     int // connections to the HTTP port
	lendable int // how many more the embedded log could use
}

const (
	// spareDescriptors are for the standard streams, Go's poller, name lookups and the files that a reload reads.
	spareDescriptors = 24
	// The embedded log opens files outside max.open.files: one for each sync under way, and a few to compact and to roll.
	logSpareDescriptors = 48
	// The default of max.open.files.
	logFileDivisor = 4
	mostLogFiles   = 32768
	// The control plane and the HTTP port get the same share each.
	operatorDivisor           = 32
	fewestOperatorDescriptors = 12
	mostOperatorDescriptors   = 1024
	// Clients keep this share even if max.open.files claims everything.
	leastDataDivisor = 4
	// unlentDescriptors of the clients' share stay free, for those who come before the log has given some back.
	unlentDescriptors = 4096
)

// Descriptors reads the limit anew each time, so a reload follows a change by prlimit.
func (c *Config) Descriptors() Descriptors {
	process := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &process) // It fails only for an unknown resource.
	limit := int(min(process.Cur, math.MaxInt32))
	operators := min(max(limit/operatorDivisor, fewestOperatorDescriptors), mostOperatorDescriptors)
	reserved, lendable := spareDescriptors+2*operators, 0
	if !c.Proxying() {
		logFiles := cmp.Or(c.Broker.MaxOpenFiles, min(limit/logFileDivisor, mostLogFiles))
		reserved += logSpareDescriptors + logFiles
		if c.Broker.MaxOpenFiles == 0 {
			lendable = mostLogFiles - logFiles
		}
	}
	return Descriptors{Data: max(limit-reserved, limit/leastDataDivisor), Control: operators, HTTP: operators, lendable: lendable}
}

// LentToLog is how much of the clients' share the log may use, while they have this many connections.
func (d Descriptors) LentToLog(connections int) int {
	return min(d.lendable, max(d.Data-connections-unlentDescriptors, 0)/4*3)
}
