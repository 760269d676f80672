package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/headgate-kafka/headgate/bench"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

// A need is what a run must do for some flags to have any effect on it. Measuring such a flag anyway would report noise
// as its effect, or let the user believe that a condition was tested.
type need struct {
	flags  string // separated by spaces; a final * stands for any ending
	met    bool
	reason string
}

func refuseUnmet(needs []need, origin, flag string) error {
	matches := func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return flag == pattern || open && strings.HasPrefix(flag, prefix)
	}
	for _, n := range needs {
		if !n.met && slices.ContainsFunc(strings.Fields(n.flags), matches) {
			return exit.Usagef("%s--%s cannot affect this run: %s", origin, flag, n.reason)
		}
	}
	return nil
}

func isWorkload(c bench.Config, names ...string) bool { return slices.Contains(names, c.Workload) }
func writes(c bench.Config) bool                      { return isWorkload(c, "produce", "end-to-end", "short-lived") }
func fetches(c bench.Config) bool                     { return isWorkload(c, "consume", "end-to-end") }

// checkBenchFlags refuses the flags of bench itself that the workload would ignore.
func checkBenchFlags(c bench.Config, given *pflag.FlagSet) (err error) {
	needs := []need{
		{"topic partitions replication-factor record-size batch-records compressibility compression", writes(c) || fetches(c), c.Workload + " has no records"},
		{"acks", writes(c), c.Workload + " measures no Produce"},
		{"pipelining", isWorkload(c, "produce", "end-to-end", "round-trip"), c.Workload + " has one request in flight on a connection"},
		{"stored-size", c.Workload == "consume", "only consume stores records first"},
		{"fetch-size", fetches(c), c.Workload + " measures no Fetch"},
	}
	given.Visit(func(flag *pflag.Flag) {
		if err == nil {
			err = refuseUnmet(needs, "", flag.Name)
		}
	})
	return err
}

// serveNeeds lists only what is certain. A flag that it does not name is taken to matter.
func serveNeeds(c bench.Config) []need {
	some := func(test func(bench.Target) bool) bool { return slices.ContainsFunc(c.Targets, test) }
	sets := func(name string) bool { // or may, through a file
		return some(func(t bench.Target) bool {
			return slices.ContainsFunc(t.Flags, func(flag string) bool {
				flag = strings.ReplaceAll(strings.Replace(flag, "--set=", "--", 1), ".", "-")
				return strings.HasPrefix(flag, "--config=") || strings.HasPrefix(flag, "--"+name+"=") && flag != "--"+name+"=false"
			})
		})
	}
	logsIn := some(func(t bench.Target) bool { return t.Program != "" && t.Client.Credentials != nil })
	return []need{
		{"group-* offsets-* offset-metadata-*", false, "no workload joins a group or commits offsets"},
		{"transaction*", false, "no workload uses transactions"},
		{"num-partitions auto-create-topics-enable", false, "the benchmark creates its topic itself; see --partitions"},
		{"max-incremental-fetch-session-*", false, "no workload opens a fetch session"},
		{"log-cleaner-*", false, "no workload's records have keys to compact by"},
		{"node-id broker-id control-plane-* controller-* http-pprof ssl-reload-*", false, "no workload depends on it"},
		{"sasl-oauthbearer-*", false, "no workload logs in with a token"},
		{"sasl-* connections-max-reauth-ms connection-failed-authentication-*", logsIn, "nothing logs in to our own server"},
		{"ssl-*", some(func(t bench.Target) bool { return t.TLS }), "our own server has no TLS; add --serve-flag tls=true"},
		{
			"data-dir log-dir* fsync log-cleanup-* log-flush-* log-index-* log-message-* log-retention-* log-segment-* log-roll-* compression-type " +
				"message-max-bytes max-decompressed-* max-open-files max-partitions metrics-max-topics",
			writes(c) || fetches(c), c.Workload + " touches no log",
		},
		{"fsync", writes(c) && c.Acks == -1, "only a Produce with --acks all waits for a sync"},
		{"fetch-max-bytes upstream-rewrite-max-bytes", fetches(c), c.Workload + " measures no Fetch"},
		{"producer-id-expiration-ms", c.Idempotent, "the producers are not --idempotent"},
		{"max-in-flight-requests", c.Pipelining > 1 || writes(c) && c.Acks == 0, "each connection has one request in flight; raise --pipelining"},
		{"fan-in*", !logsIn || sets("upstream-auth"), "clients that log in to Kafka themselves share no connection; add --serve-flag upstream-auth=own"},
		{"fan-in*", c.Workload != "consume", "consumers share no connection"},
		{"fan-in-linger", writes(c) && sets("fan-in"), "it delays only Produce requests, and only with --serve-flag fan-in=true"},
		{
			"socket-listen-backlog-size max-connection-creation-rate*", isWorkload(c, "churn", "short-lived") || c.Through != "",
			c.Workload + " connects before it measures; try churn or short-lived",
		},
		{"shutdown-*", c.Through == bench.Restart || c.Through == bench.Upgrade, "the server is not stopped; add --through restart"},
		{"upgrade-*", c.Through == bench.Upgrade, "the server is not upgraded; add --through upgrade"},
	}
}

// checkServeFlags refuses the flags for our own server that the run would not feel, and values that serve would refuse
// only when their turn came. It also marks the swept values that are defaults.
func (f *benchTargetFlags) checkServeFlags(c bench.Config) error {
	needs := serveNeeds(c)
	for _, given := range f.given {
		if err := refuseUnmet(needs, given.origin+": ", given.setting()); err != nil {
			return err
		}
	}
	seen := make(map[string]string)
	for _, target := range c.Targets {
		if target.Program == "" {
			continue
		}
		entries, err := loadServeFlags(target.Upstream, target.Flags)
		if err != nil && target.Upstream == "" {
			if _, asProxy := loadServeFlags("kafka:9092", target.Flags); asProxy == nil {
				return exit.Usagef("%s cannot affect this run: a flag there is for the proxy; add --upstream", strings.Join(target.Flags, " "))
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target.Name, errors.New(err.Error())) // as if the server had failed to start
		}
		for _, given := range f.given {
			isGiven := func(entry settings.Entry) bool { return entry.Origin == "--"+given.name }
			if given.name != "config" && given.name != "set" && given.name != tlsSetting && !slices.ContainsFunc(entries, isGiven) {
				return exit.Usagef("%s: --%s cannot affect this run: it is for the embedded log, and our own server is a proxy", given.origin, given.name)
			}
		}
		values := fmt.Sprint(target.TLS)
		for _, entry := range entries {
			values += "\n" + entry.Key + "=" + entry.Value
		}
		if twin, found := seen[values]; found && !slices.ContainsFunc(entries, func(entry settings.Entry) bool { return entry.Secret && entry.Source != settings.FromDefault }) {
			return exit.Usagef("--sweep: %s and %s are the same server, which would be measured twice", twin, target.Name)
		}
		seen[values] = target.Name
		for index, choice := range target.Swept {
			without, err := loadServeFlags(target.Upstream, slices.DeleteFunc(slices.Clone(target.Flags), func(flag string) bool { return flag == choice.Flag }))
			target.Swept[index].Default = err == nil && slices.EqualFunc(entries, without, func(a, b settings.Entry) bool { return a.Value == b.Value })
		}
	}
	return nil
}

// loadServeFlags returns the settings of the back end that these flags would give, and starts nothing.
func loadServeFlags(upstream string, flags []string) ([]settings.Entry, error) {
	var sources settings.Sources
	parser := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	sources.RegisterFlags(parser)
	arguments := []string{"--listeners=PLAINTEXT://127.0.0.1:0"}
	if upstream != "" {
		arguments = append(arguments, "--upstream="+upstream)
	}
	if err := parser.Parse(append(arguments, flags...)); err != nil {
		return nil, err
	}
	config, err := sources.Load()
	if err != nil {
		return nil, err
	}
	return config.Entries(), nil
}
