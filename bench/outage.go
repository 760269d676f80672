package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/server"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

// An Outage is what a run goes through. Its producers then send again what fails, as real ones do.
type Outage string

// The outages. The benchmark causes all but the last, on a server of its own.
const (
	Restart  Outage = "restart" // SIGTERM, and a new start once the process has ended
	Crash    Outage = "crash"   // the same with SIGKILL
	Upgrade  Outage = "upgrade" // headgate upgrade
	External Outage = "outage"  // whatever is done to a running cluster meanwhile
)

// restartTimeout is as long as the producers wait.
const restartTimeout = 2 * time.Minute

var (
	outageNames   = map[Outage]string{Restart: "a restart", Crash: "a crash", Upgrade: "an upgrade", External: "the run"}
	outageColumns = []harness.Metric{
		workload.LongestPause, workload.Written, workload.Lost, workload.Doubled, workload.Reordered, workload.Resent,
		workload.LostConnections, harness.RequestRate, harness.P50, harness.P99,
	}
)

func (c Config) checkOutage() error {
	switch own := slices.ContainsFunc(c.Targets, Target.own); {
	case c.Through == "":
		return nil
	case outageNames[c.Through] == "":
		return fmt.Errorf("--through takes restart, crash, upgrade or outage, not %q", c.Through)
	case c.Workload != string(workload.Produce) || c.Pipelining > 1 || len(c.Rates) > 1:
		return errors.New("--through is for the workload produce, at one --rate and without --pipelining")
	case c.Through == External && (own || len(c.Targets) > 1):
		return errors.New("--through outage is for one running cluster, named by -b, that you restart or upgrade meanwhile")
	case c.Through != External && slices.ContainsFunc(c.Targets, func(t Target) bool { return !t.own() }):
		return fmt.Errorf("--through %s is done only to a server of our own; for a running cluster, give --through outage and do it yourself", c.Through)
	}
	return nil
}

// cause returns what puts our own server through the outage. Start starts it as it was started at first.
func (o Outage) cause(own *server.Server, program string, start func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if o == Upgrade {
			return own.Upgrade(ctx, program)
		}
		// Even after Ctrl-C a proxy must come back, for the topic behind it to be removed.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restartTimeout)
		defer cancel()
		if o == Crash {
			own.Kill()
		} else if err := own.Stop(ctx); err != nil {
			return err
		}
		return start(ctx)
	}
}

// outageFlags have an upgraded proxy let its connections go within the run, and not over ten seconds more.
func (c Config) outageFlags(target Target) []string {
	if c.Through != Upgrade || target.Upstream == "" || flagValue(target.Flags, "--upgrade-spread", "") != "" {
		return nil
	}
	return []string{fmt.Sprintf("--upgrade-spread=%dms", max(c.Duration/2, time.Millisecond).Milliseconds())}
}

// totalOutage makes the table show the worst pause and the sum of each count. A median would hide a loss in one round.
func totalOutage(result harness.Result) {
	for _, row := range result.Rows {
		for _, metric := range outageColumns[:slices.Index(outageColumns, harness.RequestRate)] {
			figure, overall := row.Figures[metric.Key], 0.0
			for _, value := range figure.Rounds {
				if metric == workload.LongestPause {
					overall = max(overall, value)
				} else {
					overall += value
				}
			}
			figure.Overall = &overall
			row.Figures[metric.Key] = figure
		}
	}
}

func (c Config) concludeOutage(row harness.Row) conclusion {
	total := func(metric harness.Metric) float64 { return *row.Figures[metric.Key].Overall }
	var faults []string
	for _, metric := range []harness.Metric{workload.Lost, workload.Doubled, workload.Reordered} {
		if total(metric) > 0 {
			verb := " were "
			if total(metric) == 1 {
				verb = " was "
			}
			faults = append(faults, whole(total(metric))+verb+metric.Title)
		}
	}
	text, records := "Through "+outageNames[c.Through], "acknowledged"
	if len(c.Targets) > 1 {
		text += " with " + row.Name
	}
	if c.Through == External && total(workload.LostConnections) == 0 {
		text += ", in which no connection was lost"
	}
	if c.Acks == 0 {
		records = "sent"
	}
	text += fmt.Sprintf(", the longest pause was %s ms, and of %s %s records ", harness.Number(total(workload.LongestPause)), whole(total(workload.Written)), records)
	if len(faults) == 0 {
		return conclusion{Kind: "outage", Text: text + "none was lost or doubled."}
	}
	text += list(faults) + "."
	if total(workload.Doubled) > 0 && total(workload.Doubled) <= total(workload.Resent) && !c.Idempotent {
		text += " A batch that is sent again can be doubled unless its producer is --idempotent."
	}
	return conclusion{Kind: "outage", Text: text, err: fmt.Errorf("%s: of the records, %s", row.Name, list(faults))}
}
