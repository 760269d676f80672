// Package top shows who is doing what on a running server.
//
// The server sends a report each second. A history keeps the last few, and their sum is a
// snapshot, which gives the rows of each view and the evidence for package advice. [Run]
// draws snapshots on a terminal; [PrintOnce] and [PrintJSON] write them as text.
//
// Text from clients is escaped where a row is made, so that all code after that may show it.
package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/remote"
)

// Options are the command's flags.
type Options struct {
	Server      remote.Server
	KickCommand string // the start of a command that reaches Server
	Window      time.Duration
	View, Sort  string // empty for the defaults
	Filter      string
}

// Views returns what [Options.View] may be.
func Views() (names []string) {
	for _, v := range views {
		names = append(names, v.name)
	}
	return names
}

// Sorts returns what [Options.Sort] may be.
func Sorts() (names []string) {
	for _, v := range views {
		for _, c := range v.columns {
			if c.key != "" && !slices.Contains(names, c.key) {
				names = append(names, c.key)
			}
		}
	}
	return names
}

// Check finds a mistake in the flags.
func (o Options) Check() error {
	switch view := slices.Index(Views(), o.View); {
	case o.Window < time.Second || o.Window > trendSeconds*time.Second || o.Window%time.Second != 0:
		return fmt.Errorf("--window takes whole seconds from 1s to %ds, not %v", trendSeconds, o.Window)
	case o.View != "" && view < 0:
		return fmt.Errorf("--view is one of %s, not %q", strings.Join(Views(), ", "), o.View)
	case o.Sort != "" && !slices.Contains(Sorts(), o.Sort):
		return fmt.Errorf("--sort is one of %s, not %q", strings.Join(Sorts(), ", "), o.Sort)
	case o.Sort != "" && view >= 0 && views[view].column(o.Sort) == nil:
		return fmt.Errorf("--sort: the view %s has no column %s", o.View, o.Sort)
	}
	return nil
}

func (o Options) newHistory(match string) *history {
	return &history{window: int(o.Window / time.Second), filtered: match != ""}
}
