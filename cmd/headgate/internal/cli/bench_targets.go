package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/bench"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

// maxSweptServers keeps a grid from running for days: at the defaults, each server takes a quarter of a minute.
const maxSweptServers = 256

// reservedServeFlags are those by which the benchmark finds its own server.
var reservedServeFlags = []string{"listeners", "advertised-listeners", "http-listen", "upstream", "help"}

// benchTargetFlags say what is measured. The flags for TLS and SASL apply to every cluster that is named.
type benchTargetFlags struct {
	dial             dialFlags
	against          []string
	upstream, sweeps []string
	serveFlags       []string
}

func (f *benchTargetFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.sweeps, "sweep", nil, "run our own server with each value of a serve flag, as `FLAG=A,B,...`, and rank them; several make a grid")
	flags.StringArrayVar(&f.serveFlags, "serve-flag", nil, "a serve flag for our own server, as `FLAG=VALUE`; may be repeated")
	flags.StringArrayVar(&f.upstream, "upstream", nil, "make our own server a proxy before `HOST:PORT,...`, and measure going direct too")
	flags.StringArrayVar(&f.against, "against", nil, "another cluster to measure, as `[NAME=]HOST:PORT,...`; may be repeated")
	f.dial.register(command)
	brokers := flags.Lookup("brokers")
	brokers.DefValue, brokers.Usage = "", "the cluster to measure, as `HOST:PORT,...` (default: a server of our own)"
}

func (f *benchTargetFlags) resolve(command *cobra.Command) (targets []bench.Target, err error) {
	given := command.Flags().Changed
	dial, err := f.dial.config()
	switch {
	case err != nil:
		return nil, err
	case given("brokers") && (given("sweep") || given("serve-flag") || given("upstream")):
		return nil, exit.Usagef("--sweep, --serve-flag and --upstream are for a server of our own, so they do not go with -b")
	case given("brokers"):
		targets = []bench.Target{{Name: strings.Join(dial.Seeds, ","), Client: dial}}
	case (dial.TLS != nil || dial.Credentials != nil) && !given("upstream") && !given("against"):
		return nil, exit.Usagef("the flags for TLS and SASL need a cluster, named by -b, --upstream or --against")
	default:
		if targets, err = f.ownTargets(command); err != nil {
			return nil, err
		}
	}
	for _, cluster := range f.against {
		name, seeds, named := strings.Cut(cluster, "=")
		if !named {
			seeds = name
		}
		if name == "" {
			return nil, exit.Usagef("--against: %q is not [NAME=]HOST:PORT,...", cluster)
		}
		if dial, err = f.dial.configFor("--against", seeds); err != nil {
			return nil, err
		}
		targets = append(targets, bench.Target{Name: name, Client: dial})
	}
	return targets, nil
}

func (f *benchTargetFlags) ownTargets(command *cobra.Command) (targets []bench.Target, err error) {
	own := bench.Target{Name: "embedded"}
	if own.Program, err = os.Executable(); err != nil {
		return nil, err
	}
	if command.Flags().Changed("upstream") {
		dial, err := f.dial.configFor("--upstream", strings.Join(f.upstream, ","))
		if err != nil {
			return nil, err
		}
		targets = append(targets, bench.Target{Name: "direct", Client: dial})
		own.Name, own.Upstream, own.Flags = "proxy", strings.Join(dial.Seeds, ","), f.dial.upstreamFlags(dial)
		own.Client.Credentials = dial.Credentials // the login passes through
	}
	for _, text := range f.serveFlags {
		name, value, err := parseServeFlag("--serve-flag", text)
		if err != nil {
			return nil, err
		}
		own.Flags = append(own.Flags, "--"+name+"="+value)
	}
	if len(f.sweeps) == 0 {
		return append(targets, own), nil
	}
	grid, err := sweep(own, f.sweeps)
	return append(targets, grid...), err
}

// sweep returns a variant of the server for each combination of the flags' values.
func sweep(own bench.Target, sweeps []string) ([]bench.Target, error) {
	own.Name = ""
	grid := []bench.Target{own}
	for _, text := range sweeps {
		name, list, err := parseServeFlag("--sweep", text)
		if err != nil {
			return nil, err
		}
		values := strings.Split(list, ",")
		isSet := func(flag string) bool { return strings.HasPrefix(flag, "--"+name+"=") }
		switch {
		case len(values) < 2 || slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }):
			return nil, exit.Usagef("--sweep needs two or more values, as in num-io-threads=1,4,16")
		case name != "set" && slices.ContainsFunc(grid[0].Flags, isSet): // each --set may name another key
			return nil, exit.Usagef("--%s is given twice; put all its values in one --sweep", name)
		case len(grid)*len(values) > maxSweptServers:
			return nil, exit.Usagef("--sweep makes more than %d combinations", maxSweptServers)
		}
		var wider []bench.Target
		for _, target := range grid {
			for _, value := range values {
				setting, variant := name+"="+strings.TrimSpace(value), target
				variant.Name = strings.TrimSpace(target.Name + " " + setting)
				variant.Flags = append(slices.Clone(target.Flags), "--"+setting)
				wider = append(wider, variant)
			}
		}
		grid = wider
	}
	return grid, nil
}

// parseServeFlag takes a setting as a flag, with or without its dashes, or as a key with dots.
func parseServeFlag(origin, text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, "=")
	name = strings.ReplaceAll(strings.TrimLeft(strings.TrimSpace(name), "-"), ".", "-")
	switch {
	case !found || name == "":
		return "", "", exit.Usagef("%s: %q is not FLAG=VALUE", origin, text)
	case slices.Contains(reservedServeFlags, name):
		return "", "", exit.Usagef("%s: the benchmark sets --%s itself", origin, name)
	case newServeCommand().Flags().Lookup(name) != nil:
		return name, value, nil
	}
	if suggestion, found := settings.SuggestFlag(name); found {
		return "", "", exit.Usagef("%s: serve has no flag --%s; did you mean %s?", origin, name, suggestion)
	}
	return "", "", exit.Usagef("%s: serve has no flag --%s", origin, name)
}
